package dev.millrace.compiler.lower;

import dev.millrace.compiler.plan.Target;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ElementType;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** The type in which a library kernel can compute a dot or a convolution. */
final class ProductTypes {
  /** Every whole number up to this is an f32. */
  private static final double F32_INTEGERS = 0x1p24;

  static final Set<Opcode> VIEWS =
      Set.of(Opcode.TRANSPOSE, Opcode.RESHAPE, Opcode.SLICE, Opcode.BROADCAST);

  /** What kernels widen to f32 in registers. */
  private static final Set<ElementType> NARROW =
      Set.of(
          ElementType.BF16,
          ElementType.F16,
          ElementType.S8,
          ElementType.U8,
          ElementType.S4,
          ElementType.U4);

  private ProductTypes() {}

  /** What a factor is a view or an exact conversion of. */
  static Instruction origin(Instruction factor) {
    Instruction origin = factor;
    while ((VIEWS.contains(origin.opcode()) && !isDotResult(origin)) || widensExactly(origin)) {
      origin = origin.operand(0);
    }
    return origin;
  }

  /** Such a transpose may be absorbed, and then the dot behind it has no buffer. */
  static boolean isDotResult(Instruction view) {
    return view.opcode() == Opcode.TRANSPOSE && view.operand(0).opcode() == Opcode.DOT;
  }

  /** The narrowest type that a kernel can widen and that a factor is known to fit; else f32. */
  static ElementType narrowest(Instruction factor) {
    ElementType type = origin(factor).arrayShape().type();
    return NARROW.contains(type) ? type : ElementType.F32;
  }

  /** Whether this converts a narrow type to a float that has all of its values. */
  static boolean widensExactly(Instruction convert) {
    if (convert.opcode() != Opcode.CONVERT) {
      return false;
    }
    ElementType from = convert.operand(0).arrayShape().type();
    ElementType to = convert.arrayShape().type();
    return NARROW.contains(from)
        && (to == ElementType.F32 || (from.isInteger() && to.isFloat() && NARROW.contains(to)));
  }

  static Optional<ElementType> input(Instruction product, Target target) {
    ElementType left = product.operand(0).arrayShape().type();
    ElementType right = product.operand(1).arrayShape().type();
    ElementType result = product.arrayShape().type();
    List<ElementType> types = List.of(left, right, result);
    Optional<ElementType> chosen;
    if (types.stream().allMatch(ElementType::isFloat)) {
      boolean asGiven = left == right && target.gemmTypes().contains(left);
      chosen =
          Optional.of(
              types.contains(ElementType.F64) ? ElementType.F64 : asGiven ? left : ElementType.F32);
    } else if (types.stream().allMatch(ElementType::isInteger)) {
      chosen = exactFloat(left, right, result, Folds.length(product));
    } else {
      chosen = Optional.of(result).filter(_ -> left == result && right == result);
    }
    return chosen.filter(target.gemmTypes()::contains);
  }

  /** Sums of products of bytes are exact in a float, as long as they cannot outgrow it or wrap. */
  private static Optional<ElementType> exactFloat(
      ElementType left, ElementType right, ElementType result, long terms) {
    double largest = (double) terms * magnitude(left) * magnitude(right);
    if (Math.max(left.bits(), right.bits()) > Byte.SIZE
        || result != ElementType.S32
        || largest > Integer.MAX_VALUE) {
      return Optional.empty();
    }
    return Optional.of(largest <= F32_INTEGERS ? ElementType.F32 : ElementType.F64);
  }

  private static double magnitude(ElementType type) {
    return Math.scalb(1.0, type.isSigned() ? type.bits() - 1 : type.bits());
  }
}
