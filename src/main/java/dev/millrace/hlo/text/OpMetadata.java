package dev.millrace.hlo.text;

import java.util.ArrayList;
import java.util.List;

/** Where in a framework's source an instruction was traced. A part that is unknown is empty. */
public record OpMetadata(String opName, String sourceFile, int sourceLine) {
  private static final int LONGEST_NAME = 500;

  /** The same as an instruction's annotations, in XLA's spelling. */
  public List<String> annotations() {
    List<String> fields = new ArrayList<>();
    if (!opName.isEmpty()) {
      fields.add("op_name=" + quotedEnd(opName));
    }
    if (!sourceFile.isEmpty()) {
      fields.add("source_file=" + quotedEnd(sourceFile) + " source_line=" + sourceLine);
    }
    return fields.isEmpty() ? List.of() : List.of("metadata={" + String.join(" ", fields) + "}");
  }

  private static String quotedEnd(String path) {
    return AttributePrinter.quoted(path.substring(Math.max(path.length() - LONGEST_NAME, 0)));
  }
}
