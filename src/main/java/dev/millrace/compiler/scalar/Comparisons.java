package dev.millrace.compiler.scalar;

import dev.millrace.compiler.kernel.Op;
import dev.millrace.hlo.Attributes.Compare.Direction;
import java.util.function.BiFunction;

/** The six directions of {@code compare}, from equality and two orders. */
record Comparisons<T>(
    BiFunction<T, T, Expression> equal,
    BiFunction<T, T, Expression> less,
    BiFunction<T, T, Expression> lessOrEqual) {
  /** For floats and signed integers. */
  static final Comparisons<Expression> SIGNED =
      new Comparisons<>(Expression::is, Expression::below, (x, y) -> x.apply(Op.LESS_EQUAL, y));

  static final Comparisons<ComplexExpression> COMPLEX =
      new Comparisons<>(
          ComplexExpression::is,
          (z, w) -> z.precedes(w, Op.LESS),
          (z, w) -> z.precedes(w, Op.LESS_EQUAL));

  static Comparisons<Expression> of(IntegerExpressions integers) {
    return new Comparisons<>(Expression::is, integers::less, integers::lessOrEqual);
  }

  Expression compare(Direction direction, T left, T right) {
    return switch (direction) {
      case EQ -> equal.apply(left, right);
      case NE -> equal.apply(left, right).not();
      case LT -> less.apply(left, right);
      case LE -> lessOrEqual.apply(left, right);
      case GT -> less.apply(right, left);
      case GE -> lessOrEqual.apply(right, left);
    };
  }
}
