package dev.millrace.hlo.analysis;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayLiteral;
import java.math.BigInteger;
import org.jspecify.annotations.Nullable;

/** Recognizes values that are known at compile time. */
public final class Constants {
  private Constants() {}

  /** The one number that fills a scalar constant or a broadcast of one. */
  public static @Nullable ArrayLiteral uniform(Instruction value) {
    Instruction scalar = value.opcode() == Opcode.BROADCAST ? value.operand(0) : value;
    return scalar.attributes() instanceof Attributes.Constant(ArrayLiteral literal)
            && literal.shape().rank() == 0
        ? literal
        : null;
  }

  /** The same, if it is an integer or a predicate. */
  public static @Nullable BigInteger integer(Instruction value) {
    ArrayLiteral literal = uniform(value);
    if (literal == null || literal.type().isFloat() || literal.type().isComplex()) {
      return null;
    }
    long bits = literal.getLong(0);
    return literal.type().isSigned() || bits >= 0
        ? BigInteger.valueOf(bits)
        : BigInteger.valueOf(bits).add(BigInteger.ONE.shiftLeft(Long.SIZE));
  }

  /** Whether it is a constant or an iota, or a broadcast of either: free to make anywhere. */
  public static boolean isKnown(Instruction value) {
    Opcode source = (value.opcode() == Opcode.BROADCAST ? value.operand(0) : value).opcode();
    return source == Opcode.CONSTANT || source == Opcode.IOTA;
  }
}
