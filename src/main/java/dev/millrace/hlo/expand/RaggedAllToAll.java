package dev.millrace.hlo.expand;

import static dev.millrace.hlo.Attributes.Compare.Direction.GE;
import static dev.millrace.hlo.Attributes.Compare.Direction.LT;
import static dev.millrace.hlo.Opcode.ADD;
import static dev.millrace.hlo.Opcode.ALL_TO_ALL;
import static dev.millrace.hlo.Opcode.AND;
import static dev.millrace.hlo.Opcode.DIVIDE;
import static dev.millrace.hlo.Opcode.MAXIMUM;
import static dev.millrace.hlo.Opcode.MULTIPLY;
import static dev.millrace.hlo.Opcode.SELECT;
import static dev.millrace.hlo.Opcode.SUBTRACT;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Participants;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import java.util.Collections;
import java.util.List;

/**
 * A {@code ragged-all-to-all} as dense ones. Every member sends all of its input to every other,
 * with the offsets and sizes meant for it, and each picks its rows from what arrives.
 */
public record RaggedAllToAll(Participants participants) {
  /** The operands are input, output, input offsets, send sizes, output offsets, receive sizes. */
  public Instruction expand(Written w) {
    Builder b = w.builder();
    List<Instruction> operands = w.arrays(6, 6);
    if (participants.groups().isEmpty()) {
      throw w.refusal(Fault.UNSUPPORTED, "its replica_groups must be listed");
    }
    long members = participants.groups().getFirst().size();
    Instruction input = operands.get(0);
    Instruction output = operands.get(1);
    w.require(
        members > 0
            && input.arrayShape().rank() > 0
            && output.arrayShape().rank() > 0
            && operands.get(2).arrayShape().rank() == 1,
        "it takes arrays of rows, and vectors of offsets");
    long inputRows = sizesOf(input).getFirst();
    long updates = sizesOf(operands.get(2)).getFirst();
    long updatesEach = updates / members;

    // For each row of the output and each update: the row that it would bring, or -1.
    List<Long> pairs = List.of(sizesOf(output).getFirst(), updates);
    ArrayShape table = ArrayShape.of(ElementType.S64, pairs);
    Instruction place = b.apply(SUBTRACT, b.iota(table, 0), received(w, 4, pairs));
    Instruction covers =
        b.apply(AND, b.compare(GE, place, 0), b.compare(LT, place, received(w, 3, pairs)));
    Instruction start =
        b.apply(MULTIPLY, b.apply(DIVIDE, b.iota(table, 1), updatesEach), inputRows);
    Instruction row = b.apply(ADD, start, b.apply(ADD, received(w, 2, pairs), place));
    Instruction none = b.scalar(table.type(), -1);
    Instruction source = b.reduce(MAXIMUM, b.select(covers, row, none), none, List.of(1));

    Instruction inputs = exchange(w, b.concatenate(Collections.nCopies((int) members, input), 0));
    Instruction arrives = b.compare(GE, source, 0);
    Instruction everywhere = b.broadcast(arrives, sizesOf(output), List.of(0));
    return w.finish(
        List.of(b.apply(SELECT, everywhere, LibraryCalls.rows(w, inputs, source), output)));
  }

  /** What the senders hold for this member in one of their vectors, once for each row. */
  private Instruction received(Written w, int operand, List<Long> pairs) {
    Builder b = w.builder();
    Instruction vector = exchange(w, b.convert(w.operands().get(operand), ElementType.S64));
    return b.broadcast(vector, pairs, List.of(1));
  }

  private Instruction exchange(Written w, Instruction array) {
    return w.builder()
        .make(
            ALL_TO_ALL,
            array.shape(),
            List.of(array),
            new Attributes.Collective(participants, List.of(0)));
  }
}
