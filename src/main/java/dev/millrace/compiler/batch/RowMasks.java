package dev.millrace.compiler.batch;

import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ElementType;
import java.util.List;

/** Arithmetic on a {@code pred} for each row. */
final class RowMasks {
  private RowMasks() {}

  static Instruction any(Instruction mask, Builder builder) {
    return builder.reduce(Opcode.OR, mask, builder.scalar(ElementType.PRED, 0), List.of(0));
  }

  /** Takes whole rows from one array or the other, so nothing of a row left out comes through. */
  static Instruction select(
      Instruction mask, Instruction onTrue, Instruction onFalse, Builder builder) {
    return builder.select(
        builder.broadcast(mask, Builder.sizesOf(onTrue), List.of(0)), onTrue, onFalse);
  }
}
