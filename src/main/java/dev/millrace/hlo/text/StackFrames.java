package dev.millrace.hlo.text;

import dev.millrace.hlo.PythonFrames;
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

  private static final Pattern FRAME_ID = Pattern.compile("stack_frame_id=(\\d{1,9})(?=\\s*}$)");

  private record Row(String table, long id) {}

  private record Frame(String file, long line) {}

  private final Map<Row, String> rows = new HashMap<>();
  private final Map<Long, String> sourceFields = new HashMap<>();
  private final Map<String, String> resolved = new HashMap<>();

  void add(String table, long id, String row) {
    if (row.length() <= LONGEST_ROW) {
      rows.put(new Row(table, id), row);
    }
  }

  /** An instruction's call stack, such as {@code model.py:12}, innermost first. */
  List<String> of(List<String> annotations) {
    return stack(field(String.join(" ", annotations), "stack_frame_id")).stream()
        .map(frame -> frame.file() + ":" + frame.line())
        .toList();
  }

  /** Puts the user's file and line in place of a frame's id, which means nothing without these. */
  List<String> resolve(List<String> annotations) {
    return rows.isEmpty()
        ? annotations
        : annotations.stream()
            .map(
                it ->
                    it.startsWith(OpMetadata.START)
                        ? resolved.computeIfAbsent(it, this::resolve)
                        : it)
            .toList();
  }

  private String resolve(String metadata) {
    Matcher id = FRAME_ID.matcher(metadata);
    if (!id.find() || metadata.contains("source_file=")) {
      return metadata;
    }
    String fields = sourceFields.computeIfAbsent(Long.valueOf(id.group(1)), this::sourceFields);
    return fields.isEmpty() ? metadata : metadata.substring(0, id.start()) + fields + "}";
  }

  private String sourceFields(long id) {
    return PythonFrames.own(stack(id), Frame::file)
        .map(frame -> new OpMetadata("", frame.file(), (int) frame.line()).fields())
        .orElse("");
  }

  private List<Frame> stack(long id) {
    List<Frame> frames = new ArrayList<>();
    String frame = row("StackFrames", id);
    while (!frame.isEmpty() && frames.size() < MAX_FRAMES) {
      String location = row("FileLocations", field(frame, "file_location_id"));
      String file = row("FileNames", field(location, "file_name_id"));
      frames.add(
          new Frame(Lexer.unescape(file.replaceAll("^\"|\"$", "")), field(location, "line")));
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
