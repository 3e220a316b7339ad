package dev.millrace.engine;

import dev.millrace.hlo.Callback;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.text.OpMetadata;
import dev.millrace.runtime.CallbackLog;
import dev.millrace.tensor.Literal;
import java.util.ArrayList;
import java.util.List;

/**
 * The first instruction of a module at which something went wrong, or a callback that was reached.
 *
 * @param instruction its name in the module's text
 * @param line from 1
 * @param source where the framework traced it, such as {@code model.py:12}, or empty
 * @param operands a callback's arrays, a long one cut to a vector of its first elements
 * @param omitted how many callbacks the replica reached after this one, the last that is reported
 */
public record Finding(
    Kind kind,
    int replica,
    String instruction,
    String opcode,
    String shape,
    int line,
    int column,
    String source,
    List<Literal> operands,
    long omitted) {
  /** What happened. */
  public enum Kind {
    /** It made a NaN that reaches the result, or is an argument that holds one. */
    NAN,
    /** The same for an infinity, which may have become a NaN on its way. */
    INFINITY,
    /** Up to it the platform agrees with the reference, and after it they differ. */
    DIVERGENCE,
    /** It would have called Python for an effect alone, as {@code jax.debug.print} does. */
    CALLBACK
  }

  public Finding(
      Kind kind,
      int replica,
      String instruction,
      String opcode,
      String shape,
      int line,
      int column) {
    this(kind, replica, instruction, opcode, shape, line, column, "", List.of(), 0);
  }

  static Finding at(Instruction instruction, Kind kind, int replica) {
    return at(
        instruction, kind, replica, OpMetadata.of(instruction.origin()).source(), List.of(), 0);
  }

  static List<Finding> ofCallbacks(CallbackLog log, int replica) {
    List<CallbackLog.Entry> entries = log.entries();
    List<Finding> findings = new ArrayList<>();
    for (CallbackLog.Entry entry : entries) {
      Callback callback = entry.callback();
      long omitted = findings.size() == entries.size() - 1 ? log.omitted() : 0;
      findings.add(
          at(
              callback.call(),
              Kind.CALLBACK,
              replica,
              callback.source(),
              entry.operands(),
              omitted));
    }
    return findings;
  }

  private static Finding at(
      Instruction instruction,
      Kind kind,
      int replica,
      String source,
      List<Literal> operands,
      long omitted) {
    return new Finding(
        kind,
        replica,
        instruction.name(),
        instruction.opcode().toString(),
        instruction.shape().toString(),
        instruction.origin().line(),
        instruction.origin().column(),
        source,
        operands,
        omitted);
  }
}
