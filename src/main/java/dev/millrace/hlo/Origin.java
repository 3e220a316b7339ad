package dev.millrace.hlo;

import java.util.List;

/**
 * Where an instruction stands in the module's text. Rewrites hand it on to what they make.
 *
 * @param line from 1, or 0 when the instruction has no text
 * @param annotations attributes that do not change the value, such as {@code metadata} and {@code
 *     sharding}, each as it was written
 * @param collective tells a collective, and its copies, from the module's others. It is given when
 *     the module is read, and is 0 for any other instruction.
 */
public record Origin(int line, int column, List<String> annotations, int collective) {
  public static final Origin NONE = new Origin(0, 0, List.of());

  public Origin {
    annotations = List.copyOf(annotations);
  }

  public Origin(int line, int column, List<String> annotations) {
    this(line, column, annotations, 0);
  }
}
