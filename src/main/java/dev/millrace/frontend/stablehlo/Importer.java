package dev.millrace.frontend.stablehlo;

import static dev.millrace.frontend.stablehlo.Checks.invalid;
import static dev.millrace.frontend.stablehlo.Checks.require;
import static dev.millrace.hlo.Attributes.None.NONE;

import dev.millrace.frontend.mlir.MlirOperation;
import dev.millrace.frontend.mlir.MlirRegion;
import dev.millrace.frontend.mlir.SourceLocation;
import dev.millrace.frontend.mlir.SsaValue;
import dev.millrace.frontend.mlir.Type;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Interruption;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Origin;
import dev.millrace.hlo.PythonFrames;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.text.OpMetadata;
import dev.millrace.hlo.verify.HloVerifier;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;

/** One conversion of a module. It walks regions, and inlines each function where it is called. */
final class Importer {
  private static final int MAX_FRAMES = 100;
  private static final SourceLocation.Frame NOWHERE = new SourceLocation.Frame("", 0);

  private final Symbols symbols;
  private final Effort effort;
  private final KnownValues known = new KnownValues();
  private final Set<Instruction> verified = new HashSet<>();
  private final Meshes meshes;
  private final Map<OpMetadata, List<String>> annotations = new HashMap<>();

  /** The locations with frames among the operations being converted, innermost first. */
  private final Deque<SourceLocation> stack = new ArrayDeque<>();

  private int named;

  Importer(Symbols symbols, Effort effort) {
    this.symbols = symbols;
    this.effort = effort;
    this.meshes = new Meshes(symbols, effort);
  }

  Symbols symbols() {
    return symbols;
  }

  Effort effort() {
    return effort;
  }

  Meshes meshes() {
    return meshes;
  }

  /** Where the current operation was traced, and then the calls and loops around it. */
  List<String> frames() {
    List<String> frames =
        stack.stream()
            .flatMap(it -> it.frames().stream())
            .limit(MAX_FRAMES)
            .map(Object::toString)
            .toList();
    frames.forEach(frame -> effort.spend(frame.length() / 16));
    return frames;
  }

  Optional<ArrayLiteral> valueOf(Instruction instruction) {
    verify(List.of(instruction));
    return known.of(instruction);
  }

  /**
   * Converts a region's operations, and gives what it returns.
   *
   * @param values holds those that the region uses from outside, and takes the ones it defines
   */
  List<Instruction> inline(
      MlirRegion region,
      Builder builder,
      Map<SsaValue, Instruction> values,
      List<Instruction> arguments) {
    List<SsaValue> returned = returned(region);
    effort.enter();
    region.arguments().forEach(argument -> TypeShapes.check(argument.type(), effort));
    bind("argument", region.arguments(), arguments, builder, values);
    List<MlirOperation> operations = region.operations();
    for (MlirOperation operation : operations.subList(0, operations.size() - 1)) {
      at(operation, () -> convert(operation, builder, values));
    }
    effort.leave();
    return lookUp(returned, values);
  }

  /** Runs a step, and blames an operation for whatever goes wrong that has no place yet. */
  static <T> T at(MlirOperation operation, Supplier<T> step) {
    try {
      return step.get();
    } catch (HloException placed) {
      throw placed;
    } catch (MillraceException e) {
      throw operation.error(e.fault(), String.valueOf(e.getMessage()));
    } catch (ArithmeticException e) {
      throw operation.error(Fault.TOO_LARGE, "its sizes overflow 64 bits");
    }
  }

  static List<SsaValue> returned(MlirRegion region) {
    List<MlirOperation> operations = region.operations();
    require(
        !operations.isEmpty() && operations.getLast().name().endsWith(".return"),
        "a region must end with a return");
    return operations.getLast().operands();
  }

  static Instruction oneOrTuple(Builder builder, List<Instruction> values) {
    return values.size() == 1 ? values.getFirst() : builder.tuple(values);
  }

  List<Instruction> lookUp(List<SsaValue> wanted, Map<SsaValue, Instruction> values) {
    effort.spend(1 + wanted.size());
    List<Instruction> found = new ArrayList<>(wanted.size());
    for (SsaValue value : wanted) {
      Instruction instruction = values.get(value);
      if (instruction == null) {
        throw invalid("it uses a value that is not defined before it, in its own function");
      }
      found.add(instruction);
    }
    return found;
  }

  private List<Instruction> convert(
      MlirOperation operation, Builder outer, Map<SsaValue, Instruction> values) {
    Interruption.check();
    operation.results().forEach(result -> TypeShapes.check(result.type(), effort));
    String name = operation.name();
    boolean traced = !operation.location().frames().isEmpty();
    if (traced) {
      stack.push(operation.location());
    }
    Builder builder =
        outer.named(name.substring(name.indexOf('.') + 1) + "." + ++named, origin(operation));
    OpSite site =
        new OpSite(
            this,
            operation,
            builder,
            values,
            lookUp(operation.operands(), values),
            new OpFields(operation.attributes(), effort));
    List<Instruction> results = site.convertAs(name);
    if (traced) {
      stack.pop();
    }
    verify(results);
    bind("result", operation.results(), results, builder, values);
    return results;
  }

  private void bind(
      String role,
      List<SsaValue> declared,
      List<Instruction> actual,
      Builder builder,
      Map<SsaValue, Instruction> values) {
    if (declared.size() != actual.size()) {
      throw invalid("expected %d %s(s), not %d".formatted(actual.size(), role, declared.size()));
    }
    for (int i = 0; i < declared.size(); i++) {
      Type type = declared.get(i).type();
      Instruction value = actual.get(i);
      if (!TypeShapes.admits(type, value.shape())) {
        throw invalid("%s %d is %s, but is written as %s".formatted(role, i, value.shape(), type));
      }
      if (type instanceof Type.Tensor tensor) {
        value = marked(value, TypeShapes.withBounds(value.arrayShape(), tensor), builder);
      }
      values.put(declared.get(i), value);
    }
  }

  /** Shape inference forgets which dimensions are only bounded, and the types remember. */
  private static Instruction marked(Instruction value, ArrayShape shape, Builder builder) {
    if (shape.equals(value.shape())) {
      return value;
    }
    return value.opcode() == Opcode.PARAMETER || value.hasEffect()
        ? builder.make(Opcode.COPY, shape, List.of(value), NONE)
        : builder.add(value.withShape(shape));
  }

  /** Checks what is new, so that a fault is told where it arises and values are safe to compute. */
  private void verify(List<Instruction> results) {
    Deque<Instruction> pending = new ArrayDeque<>(results);
    while (!pending.isEmpty()) {
      Instruction next = pending.pop();
      if (verified.add(next)) {
        effort.countInstruction();
        HloVerifier.check(next);
        pending.addAll(next.operands());
      }
    }
  }

  /** JAX gives no frames inside a library's function, so there those of the call stand in. */
  private Origin origin(MlirOperation operation) {
    SourceLocation.Frame frame =
        stack.isEmpty()
            ? NOWHERE
            : PythonFrames.own(stack.element().frames(), SourceLocation.Frame::file)
                .orElse(NOWHERE);
    OpMetadata metadata = new OpMetadata(operation.location().name(), frame.file(), frame.line());
    return new Origin(
        operation.line(),
        operation.column(),
        annotations.computeIfAbsent(metadata, OpMetadata::annotations));
  }
}
