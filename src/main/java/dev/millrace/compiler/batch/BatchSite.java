package dev.millrace.compiler.batch;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import java.util.List;
import java.util.stream.LongStream;

/** An instruction on arrays that is being mapped, with what stands for its operands. */
record BatchSite(
    Vectorizer vectorizer, Instruction original, List<BatchValue.Array> operands, Builder builder) {
  long size() {
    return vectorizer.size();
  }

  boolean isMapped(int operand) {
    return operands.get(operand).mapped();
  }

  /** Whether no operand from this one on is mapped. */
  boolean allShared(int first) {
    return operands.stream().skip(first).noneMatch(BatchValue.Array::mapped);
  }

  /** An operand as it is, mapped or not. */
  Instruction operand(int operand) {
    return operands.get(operand).instruction();
  }

  /** An operand with a row for each caller. */
  Instruction rows(int operand) {
    return operands.get(operand).rows(size(), builder);
  }

  /** The first operands with a row for each caller, and the rest as they are. */
  List<Instruction> withRows(int count) {
    return Axes.range(operands.size()).stream().map(i -> i < count ? rows(i) : operand(i)).toList();
  }

  List<Instruction> allRows() {
    return withRows(operands.size());
  }

  /** The original opcode, with a row for each caller in its result. */
  Instruction make(List<Instruction> mapped, Attributes attributes) {
    return make(original.opcode(), mapped, attributes);
  }

  Instruction make(Opcode opcode, List<Instruction> mapped, Attributes attributes) {
    return builder.make(opcode, vectorizer.withRows(original.shape()), mapped, attributes);
  }

  /** The original instruction, on operands of its own shapes. */
  Instruction repeat(List<Instruction> unmapped) {
    return builder.make(original.opcode(), original.shape(), unmapped, original.attributes());
  }

  /** Right for any instruction: one copy for each row, whose results are joined. */
  Instruction rowByRow() {
    List<List<Instruction>> results =
        LongStream.range(0, size())
            .mapToObj(row -> operands.stream().map(it -> it.row(row, builder)).toList())
            .map(row -> builder.unpack(repeat(row)))
            .toList();
    return builder.pack(
        original.shape(), BatchValue.instructions(BatchValue.stack(results, builder)));
  }

  static <T> List<T> prepend(T first, List<T> rest) {
    return Axes.join(List.of(first), rest);
  }

  /** The same dimensions, once there is a new one in front of them. */
  static List<Integer> shifted(List<Integer> dimensions) {
    return dimensions.stream().map(d -> d + 1).toList();
  }

  /** The new dimension, and then the same dimensions. */
  static List<Integer> withAxis(List<Integer> dimensions) {
    return prepend(0, shifted(dimensions));
  }
}
