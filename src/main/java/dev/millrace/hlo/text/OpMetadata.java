package dev.millrace.hlo.text;

import dev.millrace.hlo.Origin;
import dev.millrace.hlo.PythonFrames;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Where in a framework's source an instruction was traced. A part that is unknown is empty. */
public record OpMetadata(String opName, String sourceFile, int sourceLine) {
  static final String START = "metadata={";

  private static final int LONGEST_NAME = 500;
  private static final Pattern FIELD =
      Pattern.compile("(?<!\\w)(\\w++)=(?:\"((?:[^\"\\\\]++|\\\\.)*+)\"|(\\d{1,9}))");

  /** JAX gives no frames inside a library's function, so there those of the call stand in. */
  public static OpMetadata of(Origin origin) {
    OpMetadata own = in(origin.annotations());
    OpMetadata call = in(origin.callSite().annotations());
    OpMetadata traced = own.sourceFile.isEmpty() ? call : own;
    boolean isWhole = call.opName.isEmpty() || own.opName.startsWith(call.opName);
    String name = isWhole ? own.opName : call.opName + "/" + own.opName;
    return new OpMetadata(name, traced.sourceFile, traced.sourceLine);
  }

  /** What an instruction's own annotations say. */
  public static OpMetadata in(List<String> annotations) {
    String name = "";
    String file = "";
    int line = 0;
    String text = annotations.stream().filter(it -> it.startsWith(START)).findFirst().orElse("");
    for (Matcher field = FIELD.matcher(text); field.find(); ) {
      String quoted = field.group(2);
      switch (field.group(1)) {
        case "op_name" -> name = quoted == null ? "" : Lexer.unescape(quoted);
        case "source_file" -> file = quoted == null ? "" : Lexer.unescape(quoted);
        case "source_line" -> line = quoted == null ? Integer.parseInt(field.group(3)) : 0;
        default -> {}
      }
    }
    return new OpMetadata(name, file, line);
  }

  /** Such as {@code model.py:12}, or empty. */
  public String source() {
    return sourceFile.isEmpty() ? "" : PythonFrames.brief(sourceFile + ":" + sourceLine);
  }

  /**
   * The scopes that the user named: {@code Block_0/Dense_1} of {@code jit(f)/Block_0/Dense_1/add}.
   */
  public String scope() {
    List<String> parts = List.of(opName.split("/", -1));
    return parts.subList(0, parts.size() - 1).stream()
        .filter(part -> !part.isEmpty() && !part.matches("p?jit(\\(.*\\))?"))
        .collect(Collectors.joining("/"));
  }

  /** The same as an instruction's annotations, in XLA's spelling. */
  public List<String> annotations() {
    String fields = fields();
    return fields.isEmpty() ? List.of() : List.of(START + fields + "}");
  }

  String fields() {
    List<String> fields = new ArrayList<>();
    if (!opName.isEmpty()) {
      fields.add("op_name=" + quotedEnd(opName));
    }
    if (!sourceFile.isEmpty()) {
      fields.add("source_file=" + quotedEnd(sourceFile) + " source_line=" + sourceLine);
    }
    return String.join(" ", fields);
  }

  private static String quotedEnd(String path) {
    return AttributePrinter.quoted(path.substring(Math.max(path.length() - LONGEST_NAME, 0)));
  }
}
