package dev.millrace.frontend.mlir;

import java.util.List;
import java.util.stream.Stream;

/**
 * Where in the framework's source something was traced. MLIR's tree of locations is flattened as it
 * is built, because its shared parts would make a walk exponential.
 *
 * @param name such as {@code jit(f)/mul} or {@code params['w']}, or empty
 * @param frames the innermost of the call stack, innermost first
 */
public record SourceLocation(String name, List<Frame> frames) {
  public static final SourceLocation UNKNOWN = new SourceLocation("", List.of());

  private static final int MAX_FRAMES = 32;

  /** A line of a source file. */
  public record Frame(String file, int line) {
    @Override
    public String toString() {
      return file + ":" + line;
    }
  }

  public SourceLocation {
    frames = List.copyOf(frames);
  }

  public static SourceLocation file(String file, int line) {
    return new SourceLocation("", List.of(new Frame(file, line)));
  }

  /** JAX wraps an operation's name in that of its kind, such as {@code mul:}, which says less. */
  public static SourceLocation named(String name, SourceLocation child) {
    return name.endsWith(":") && !child.name.isEmpty()
        ? child
        : new SourceLocation(name, child.frames);
  }

  public static SourceLocation callSite(SourceLocation callee, SourceLocation caller) {
    return new SourceLocation(
        callee.name,
        Stream.concat(callee.frames.stream(), caller.frames.stream()).limit(MAX_FRAMES).toList());
  }

  /** The first name and the first call stack among the parts. */
  public static SourceLocation fused(List<SourceLocation> parts) {
    return new SourceLocation(
        parts.stream()
            .map(SourceLocation::name)
            .filter(name -> !name.isEmpty())
            .findFirst()
            .orElse(""),
        parts.stream()
            .map(SourceLocation::frames)
            .filter(frames -> !frames.isEmpty())
            .findFirst()
            .orElse(List.of()));
  }

  /** Such as {@code model.py:12}, or empty. */
  public String source() {
    return frames.isEmpty() ? "" : frames.getFirst().toString();
  }
}
