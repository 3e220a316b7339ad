package dev.millrace.hlo.expand;

import static dev.millrace.hlo.Attributes.None.NONE;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.TupleShape;
import java.util.List;

/** A {@code send} to the host is an outfeed, and a {@code recv} from it an infeed. */
public final class HostTransfers {
  private static final int TOKEN = 2;

  private HostTransfers() {}

  public static Instruction send(Written w) {
    Instruction token = w.builder().make(Opcode.OUTFEED, w.operands(), NONE);
    return inFlight(w, w.operands().getFirst(), token);
  }

  public static Instruction sendDone(Written w) {
    return w.declared(w.builder().element(onlyOperand(w), TOKEN));
  }

  /** The value is taken when it is waited for, since the host may need a later send to make it. */
  public static Instruction receive(Written w) {
    w.require(
        w.shape() instanceof TupleShape tuple && !tuple.elements().isEmpty(),
        "it must give (value, context, token)");
    return inFlight(
        w, w.builder().zeros(((TupleShape) w.shape()).elements().getFirst()), onlyOperand(w));
  }

  public static Instruction receiveDone(Written w) {
    Builder b = w.builder();
    return b.make(Opcode.INFEED, w.shape(), List.of(b.element(onlyOperand(w), TOKEN)), NONE);
  }

  private static Instruction inFlight(Written w, Instruction value, Instruction token) {
    Builder b = w.builder();
    return w.declared(b.tuple(List.of(value, b.zeros(Attributes.Channel.CONTEXT), token)));
  }

  private static Instruction onlyOperand(Written w) {
    w.require(w.operands().size() == 1, "it takes one operand");
    return w.operands().getFirst();
  }
}
