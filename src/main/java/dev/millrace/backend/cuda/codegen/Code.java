package dev.millrace.backend.cuda.codegen;

import java.util.List;

/** Lines of C, indented by their nesting. Each {@code $} in a line takes the next argument. */
final class Code {
  private static final int MAX_INLINED_CALLS = 24;

  private final StringBuilder text = new StringBuilder();
  private int depth = 1;
  private int mathCalls;

  /**
   * Counts a call of the math library, and says whether it may be inlined. Each expands to up to
   * hundreds of instructions, and a kernel with thousands would take minutes to compile.
   */
  boolean inlinesNextCall() {
    return ++mathCalls <= MAX_INLINED_CALLS;
  }

  void line(String template, Object... arguments) {
    text.repeat("  ", depth).append(fill(template, arguments)).append('\n');
  }

  /** Starts a braced block, after a header such as that of a loop. */
  void open(String header, Object... arguments) {
    line(header.isEmpty() ? "{" : header + " {", arguments);
    depth++;
  }

  void close() {
    close("");
  }

  void close(String suffix) {
    depth--;
    line("}" + suffix);
  }

  static String fill(String template, Object... arguments) {
    StringBuilder filled = new StringBuilder();
    int from = 0;
    for (Object argument : arguments) {
      int at = template.indexOf('$', from);
      filled.append(template, from, at);
      if (argument instanceof List<?> items) {
        filled.append(String.join(", ", items.stream().map(Object::toString).toList()));
      } else {
        filled.append(argument);
      }
      from = at + 1;
    }
    return filled.append(template, from, template.length()).toString();
  }

  @Override
  public String toString() {
    return text.toString();
  }
}
