package dev.millrace.frontend.stablehlo;

import dev.millrace.hlo.text.ParseOptions;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;

/**
 * Bounds a conversion. The size of a file does not: functions are inlined, and one type or
 * attribute can be used any number of times.
 */
final class Effort {
  private static final int STEPS_PER_INSTRUCTION = 32;

  private final ParseOptions options;
  private long instructions;
  private long steps;
  private int depth;

  Effort(ParseOptions options) {
    this.options = options;
  }

  void countInstruction() {
    check(++instructions, options.instructions(), "with its calls inlined, the module's size");
  }

  /** Counts work on operands, on the entries of attributes and on the parts of types. */
  void spend(long count) {
    steps += count;
    check(
        steps / STEPS_PER_INSTRUCTION,
        options.instructions(),
        "with its calls inlined, the module's size");
  }

  void enter() {
    check(depth++, options.callDepth(), "the nesting of calls and regions");
  }

  void leave() {
    depth--;
  }

  void checkTupleDepth(int tuples) {
    check(tuples, options.tupleDepth(), "the nesting of tuples");
  }

  private static void check(long amount, ParseOptions.Limit limit, String what) {
    if (amount > limit.maximum()) {
      throw new MillraceException(Fault.TOO_LARGE, limit.exceededBy(what));
    }
  }
}
