package dev.millrace.frontend.bytecode;

import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Interruption;
import dev.millrace.hlo.text.ParseOptions;
import dev.millrace.tensor.Fault;

/**
 * Bounds what an artifact may stand for. Its entries refer to each other, so a few bytes can mean a
 * huge type: each use of an entry therefore costs what it would take to spell it out.
 */
final class Allowance {
  private static final long ITEMS_PER_INSTRUCTION = 32;
  private static final long CHARACTERS_PER_ITEM = 16;

  private final ParseOptions.Limit instructions;
  private long operations;
  private long spent;

  Allowance(ParseOptions options) {
    instructions = options.instructions();
  }

  void spendOperation() {
    Interruption.check();
    if (++operations > instructions.maximum()) {
      throw exceeded("the number of operations");
    }
  }

  void spend(long items) {
    spent += items;
    if (spent > ITEMS_PER_INSTRUCTION * instructions.maximum()) {
      throw exceeded("the size of its types and attributes, counted in operations,");
    }
  }

  void spendText(long length) {
    spend(length / CHARACTERS_PER_ITEM);
  }

  long spent() {
    return spent;
  }

  /** A count of things that follow at a cursor, each of which takes a byte or more. */
  int count(ByteCursor in, long count) {
    in.part(0, count);
    spend(count);
    return (int) Math.min(count, Integer.MAX_VALUE);
  }

  private HloException exceeded(String what) {
    return new HloException(Fault.TOO_LARGE, instructions.exceededBy(what), 0, 0);
  }
}
