package dev.millrace.hlo.analysis;

import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ElementType;
import java.util.List;
import java.util.Optional;

/**
 * {@code f32 convert(values) * scale}, or {@code (f32 convert(values) - zero) * scale}, where the
 * values are integers of 4 or 8 bits and the others are broadcast.
 */
public record Dequantization(Instruction values, Instruction scale, Optional<Instruction> zero) {
  private static final List<ElementType> QUANTIZED =
      List.of(ElementType.S8, ElementType.U8, ElementType.S4, ElementType.U4);

  public static Optional<Dequantization> of(Instruction product) {
    if (product.opcode() != Opcode.MULTIPLY || product.arrayShape().type() != ElementType.F32) {
      return Optional.empty();
    }
    return of(product.operand(0), product.operand(1))
        .or(() -> of(product.operand(1), product.operand(0)));
  }

  private static Optional<Dequantization> of(Instruction unscaled, Instruction scale) {
    boolean shifts = unscaled.opcode() == Opcode.SUBTRACT && isSpread(unscaled.operand(1));
    Instruction convert = shifts ? unscaled.operand(0) : unscaled;
    return convert.opcode() == Opcode.CONVERT
            && QUANTIZED.contains(convert.operand(0).arrayShape().type())
            && isSpread(scale)
        ? Optional.of(
            new Dequantization(
                convert.operand(0),
                scale,
                shifts ? Optional.of(unscaled.operand(1)) : Optional.empty()))
        : Optional.empty();
  }

  private static boolean isSpread(Instruction value) {
    return value.opcode() == Opcode.BROADCAST
        || (value.opcode() == Opcode.RESHAPE && value.operand(0).opcode() == Opcode.BROADCAST);
  }

  /** The scale, and then any zero point. */
  public List<Instruction> parameters() {
    return zero.map(it -> List.of(scale, it)).orElse(List.of(scale));
  }
}
