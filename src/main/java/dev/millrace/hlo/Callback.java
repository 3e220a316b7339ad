package dev.millrace.hlo;

import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A custom call of a Python function, which no program carries with it. It counts as an effect, so
 * that it is reached exactly when the framework would have called the function. If its result is
 * needed the run then fails, and otherwise its operands are reported.
 */
public record Callback(Instruction call) {
  private static final String SOURCE = "source";
  private static final String IGNORED = "result_is_ignored";
  private static final Pattern METADATA =
      Pattern.compile("source_file=\"([^\"]{0,1000}+)\" source_line=(\\d++)");

  public static boolean is(Instruction instruction) {
    return instruction.attributes() instanceof Attributes.CustomCall custom
        && isTarget(custom.target());
  }

  public static boolean isTarget(String target) {
    return CustomCallTarget.named(target).orElse(null) == CustomCallTarget.PYTHON_CALLBACK;
  }

  /**
   * The options of a callback that was traced under this call stack. A library's line says which
   * check it is, and the first line outside any library says whose.
   *
   * @param frames such as {@code model.py:12}, innermost first
   */
  public static CallOptions tracedAt(List<String> frames) {
    if (frames.isEmpty()) {
      return CallOptions.of(Map.of());
    }
    String own = PythonFrames.own(frames, frame -> frame).orElseThrow();
    String source = PythonFrames.brief(frames.getFirst());
    if (!own.equals(frames.getFirst())) {
      source += ", called from " + PythonFrames.brief(own);
    }
    return new CallOptions(Map.of(SOURCE, source), "");
  }

  /** Such as {@code model.py:12}, or empty if the program has no locations. */
  public String source() {
    if (CallOptions.of(call).values().get(SOURCE) instanceof String source) {
      return source;
    }
    Matcher metadata = METADATA.matcher(String.join(" ", call.origin().annotations()));
    return metadata.find() ? PythonFrames.brief(metadata.group(1) + ":" + metadata.group(2)) : "";
  }

  public boolean isResultNeeded() {
    return call.shape().leaves().stream().anyMatch(array -> array.elementCount() > 0)
        && !Boolean.TRUE.equals(CallOptions.of(call).values().get(IGNORED));
  }

  /** The same call, for a program that reads none of the arrays that it gives. */
  public Instruction ignoringResult() {
    CallOptions options =
        new CallOptions(Map.of(SOURCE, source(), IGNORED, true), CallOptions.of(call).text());
    String target = call.attributes(Attributes.CustomCall.class).target();
    return call.withAttributes(new Attributes.CustomCall(target, options, List.of()));
  }
}
