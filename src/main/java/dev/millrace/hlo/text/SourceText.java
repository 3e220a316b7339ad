package dev.millrace.hlo.text;

import dev.millrace.hlo.HloException;
import dev.millrace.tensor.Fault;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A module's text as people send it: wrapped, quoted, or not HLO at all. */
public final class SourceText {
  private static final int EXCERPT_WIDTH = 160;
  private static final int SNIFFED_CHARACTERS = 4096;
  private static final Pattern FENCE = Pattern.compile("(?m)^[ \\t]{0,8}+(```|~~~).*+");
  private static final Pattern SAVED_GRAPH = Pattern.compile("(?m)^## BEGIN_GRAPH$");
  private static final Pattern END_OF_SAVED_GRAPH =
      Pattern.compile("(?m)^(## END_GRAPH|Graph Hash: |#OUTPUT_SHARDING_BEGIN)");
  private static final Pattern MODULE_START =
      Pattern.compile("(?m)^[ \\t]{0,8}+(HloModule \\S|module @).*+");
  private static final Pattern PYTHON_STRING = Pattern.compile("b?('''|\"\"\"|'|\")");
  private static final Pattern PROTO_TEXT =
      Pattern.compile("(?m)^(name: \"|entry_computation_name: |hlo_module \\{)");
  private static final Pattern BINARY = Pattern.compile("[\\x00-\\x08\\x0e-\\x1f]");
  private static final String EXPORT = "jax.jit(f).lower(*args).as_text()";

  private SourceText() {}

  /** The part of a line around a column, both as an {@link HloException} gives them. */
  public static String excerpt(String text, int line, int column) {
    return excerptWithCaret(text, line, column).lines().findFirst().orElse("");
  }

  /** The {@link #excerpt}, and under it a line with a caret at the column. */
  public static String excerptWithCaret(String text, int line, int column) {
    if (line < 1) {
      return "";
    }
    String source = unwrap(text);
    int start = 0;
    for (int i = 1; i < line; i++) {
      start = source.indexOf('\n', start) + 1;
      if (start == 0) {
        return "";
      }
    }
    int newline = source.indexOf('\n', start);
    int end = newline < 0 ? source.length() : newline;
    int from =
        Math.clamp(
            (long) start + column - EXCERPT_WIDTH / 2, start, Math.max(start, end - EXCERPT_WIDTH));
    int to = Math.min(end, from + EXCERPT_WIDTH);
    String cut = from > start ? "..." : "";
    return cut
        + source.substring(from, to).replaceAll("\\p{C}", " ").stripTrailing()
        + (to < end ? "...\n" : "\n")
        + " ".repeat(cut.length() + Math.clamp(column - 1L + start - from, 0, to - from))
        + "^";
  }

  /** The text without Python's quoting, a Markdown page or PyTorch/XLA's notes around it. */
  public static String unwrap(String text) {
    String plain = unquote(savedGraph(unfence(text)));
    return plain.indexOf('\n') < 0 ? plain.replace('\r', '\n') : plain;
  }

  private static String unfence(String text) {
    if (!text.contains("```") && !text.contains("~~~")) {
      return text;
    }
    Matcher fence = FENCE.matcher(text);
    if (!fence.find()) {
      return text;
    }
    int first = fence.start();
    int start = fence.end();
    int end = fence.find() ? fence.start() : text.length();
    if (end == text.length() && text.substring(start).isBlank()) {
      return text.substring(0, first);
    }
    return part(text, start, end);
  }

  /** What PyTorch/XLA writes to {@code XLA_SAVE_TENSORS_FILE} has each graph between two marks. */
  private static String savedGraph(String text) {
    Matcher start = SAVED_GRAPH.matcher(text);
    if (!text.contains("## BEGIN_GRAPH") || !start.find()) {
      return text;
    }
    Matcher end = END_OF_SAVED_GRAPH.matcher(text);
    return part(text, start.end(), end.find(start.end()) ? end.start() : text.length());
  }

  /**
   * Leaves the lines before a part as empty ones, so that line numbers stay the user's. The first
   * line of any later module stays too, or that module would be dropped in silence.
   */
  private static String part(String text, int start, int end) {
    Matcher later = MODULE_START.matcher(text);
    String rest = later.find(end) ? lineEnds(text, end, later.start()) + later.group() : "";
    return lineEnds(text, 0, start) + text.substring(start, end) + rest;
  }

  private static String lineEnds(String text, int from, int to) {
    return "\n".repeat((int) text.substring(from, to).chars().filter(c -> c == '\n').count());
  }

  private static String unquote(String text) {
    String stripped = text.strip();
    Matcher opening = PYTHON_STRING.matcher(stripped);
    if (opening.lookingAt()) {
      int end = stripped.length() - opening.group(1).length();
      if (end >= opening.end() && stripped.endsWith(opening.group(1))) {
        return Lexer.unescape(stripped.substring(opening.end(), end));
      }
    }
    // A repr that was copied without its quotes: an escaped line end comes before any string.
    int escape = stripped.indexOf('\n') < 0 ? stripped.indexOf("\\n") : -1;
    return escape >= 0 && stripped.lastIndexOf('"', escape) < 0 ? Lexer.unescape(stripped) : text;
  }

  /** A better error for text that did not parse because it is in another format. */
  static HloException explain(String text, HloException error) {
    String head = text.substring(0, Math.min(text.length(), SNIFFED_CHARACTERS));
    String advice = advice(head);
    return advice.isEmpty() || head.contains("HloModule ")
        ? error
        : new HloException(Fault.HLO_SYNTAX, advice, error.line(), error.column());
  }

  private static String advice(String head) {
    if (BINARY.matcher(head).find()) {
      return "this is no program: it is not text (UTF-8, or UTF-16 with a byte-order mark), a"
          + " StableHLO artifact, a jax.export file or an HLO proto";
    }
    if (PROTO_TEXT.matcher(head).find()) {
      return "this is a proto in text format; send the binary proto, or export with " + EXPORT;
    }
    if (head.stripLeading().startsWith("IR {")) {
      return "this is PyTorch/XLA's own IR; save the graph with XLA_SAVE_TENSORS_FMT=hlo";
    }
    return head.stripLeading().startsWith("{ lambda")
        ? "this is a jaxpr, not HLO text; export with " + EXPORT
        : "";
  }
}
