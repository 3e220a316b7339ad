package dev.millrace.hlo;

import java.util.List;

/**
 * Where an instruction stands in the module's text. Rewrites hand it on to what they make.
 *
 * @param line from 1, or 0 when the instruction has no text
 * @param annotations attributes that do not change the value, such as {@code metadata} and {@code
 *     sharding}, each as it was written, but for a stack frame's id, which has become its line
 * @param collective tells a collective, and its copies, from the module's others. It is given when
 *     the module is read, and is 0 for any other instruction.
 */
public record Origin(
    int line, int column, List<String> annotations, int collective, CallSite callSite) {
  public static final Origin NONE = new Origin(0, 0, List.of());

  /**
   * What an inlined instruction keeps of the calls that led to it.
   *
   * @param line of the call that tells this copy of a shared computation from its others, or 0
   * @param annotations of the call that says most about where it was traced
   */
  public record CallSite(int line, List<String> annotations) {
    public static final CallSite NONE = new CallSite(0, List.of());
  }

  public Origin {
    annotations = List.copyOf(annotations);
  }

  public Origin(int line, int column, List<String> annotations, int collective) {
    this(line, column, annotations, collective, CallSite.NONE);
  }

  public Origin(int line, int column, List<String> annotations) {
    this(line, column, annotations, 0);
  }

  public Origin calledFrom(CallSite site) {
    return new Origin(line, column, annotations, collective, site);
  }

  /** Its line, or that of its call if several calls share the line. */
  public int unsharedLine() {
    return callSite.line() > 0 ? callSite.line() : line;
  }
}
