package dev.millrace.hlo.text;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The tables after a module's header, into which {@code stack_frame_id} points. */
final class StackFrames {
  static final List<String> TABLES =
      List.of("FileNames", "FunctionNames", "FileLocations", "StackFrames");

  private static final int MAX_FRAMES = 64;
  private static final int LONGEST_ROW = 1000;
  private static final Pattern FIELD = Pattern.compile("(?<!\\w)(\\w++)=(\\d{1,9})");

  private record Row(String table, long id) {}

  private final Map<Row, String> rows = new HashMap<>();

  void add(String table, long id, String row) {
    if (row.length() <= LONGEST_ROW) {
      rows.put(new Row(table, id), row);
    }
  }

  /** An instruction's call stack, such as {@code model.py:12}, innermost first. */
  List<String> of(List<String> annotations) {
    List<String> frames = new ArrayList<>();
    String frame = row("StackFrames", field(String.join(" ", annotations), "stack_frame_id"));
    while (!frame.isEmpty() && frames.size() < MAX_FRAMES) {
      String location = row("FileLocations", field(frame, "file_location_id"));
      String file = row("FileNames", field(location, "file_name_id"));
      frames.add(file.replace("\"", "") + ":" + field(location, "line"));
      // XLA prints a parent's id one too high.
      frame = row("StackFrames", field(frame, "parent_frame_id") - 1);
    }
    return frames;
  }

  private String row(String table, long id) {
    return rows.getOrDefault(new Row(table, id), "");
  }

  private static long field(String row, String name) {
    for (Matcher field = FIELD.matcher(row); field.find(); ) {
      if (field.group(1).equals(name)) {
        return Long.parseLong(field.group(2));
      }
    }
    return 0;
  }
}
