package dev.millrace.eval.linalg;

import dev.millrace.eval.array.Complex;
import dev.millrace.eval.array.ElementAccess;
import dev.millrace.eval.array.Pacer;
import dev.millrace.eval.elementwise.Conversion;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ElementType;

/** A running sum of products of two arrays' elements, in the widest type of one kind. */
abstract sealed class ProductSum {
  private final Pacer pacer;

  private ProductSum(Pacer pacer) {
    this.pacer = pacer;
  }

  /** Sums of products of elements that are first converted to {@code type}. */
  static ProductSum of(ArrayLiteral left, ArrayLiteral right, ElementType type, Pacer pacer) {
    ArrayLiteral lhs = Conversion.convert(left, type, pacer);
    ArrayLiteral rhs = Conversion.convert(right, type, pacer);
    return switch (type.kind()) {
      case FLOAT -> new OfFloats(lhs, rhs, pacer);
      case COMPLEX -> new OfComplex(lhs, rhs, pacer);
      case PREDICATE, SIGNED, UNSIGNED -> new OfIntegers(lhs, rhs, pacer);
    };
  }

  /** Adds the products of {@code count} consecutive elements from each array. */
  final void add(long lhsStart, long rhsStart, long count) {
    addProducts((int) lhsStart, (int) rhsStart, (int) count);
    pacer.advance(count);
  }

  abstract void addProducts(int lhsStart, int rhsStart, int count);

  /** Adds the products of zero and {@code count} elements of the right array: zero or NaN. */
  final void addPadding(long rhsStart, long count) {
    for (int i = 0; i < count; i++) {
      addTimesZero((int) rhsStart + i);
    }
    pacer.advance(count);
  }

  abstract void addTimesZero(int rhsIndex);

  /** Stores the sum, and starts a new one. */
  abstract void finish(ArrayLiteral result, long index);

  private static final class OfFloats extends ProductSum {
    private final double[] lhs;
    private final double[] rhs;
    private double sum;

    OfFloats(ArrayLiteral lhs, ArrayLiteral rhs, Pacer pacer) {
      super(pacer);
      this.lhs = widen(lhs);
      this.rhs = widen(rhs);
    }

    private static double[] widen(ArrayLiteral array) {
      double[] values = new double[ElementAccess.heapLength(array.shape().elementCount())];
      for (int i = 0; i < values.length; i++) {
        values[i] = array.getDouble(i);
      }
      return values;
    }

    @Override
    void addProducts(int lhsStart, int rhsStart, int count) {
      double running = sum;
      for (int i = 0; i < count; i++) {
        running += lhs[lhsStart + i] * rhs[rhsStart + i];
      }
      sum = running;
    }

    @Override
    void addTimesZero(int rhsIndex) {
      sum += 0 * rhs[rhsIndex];
    }

    @Override
    void finish(ArrayLiteral result, long index) {
      result.setDouble(index, sum);
      sum = 0;
    }
  }

  private static final class OfIntegers extends ProductSum {
    private final long[] lhs;
    private final long[] rhs;
    private long sum;

    OfIntegers(ArrayLiteral lhs, ArrayLiteral rhs, Pacer pacer) {
      super(pacer);
      this.lhs = widen(lhs);
      this.rhs = widen(rhs);
    }

    private static long[] widen(ArrayLiteral array) {
      long[] values = new long[ElementAccess.heapLength(array.shape().elementCount())];
      for (int i = 0; i < values.length; i++) {
        values[i] = array.getLong(i);
      }
      return values;
    }

    @Override
    void addProducts(int lhsStart, int rhsStart, int count) {
      for (int i = 0; i < count; i++) {
        sum += lhs[lhsStart + i] * rhs[rhsStart + i];
      }
    }

    @Override
    void addTimesZero(int rhsIndex) {}

    @Override
    void finish(ArrayLiteral result, long index) {
      result.setLong(index, result.type() == ElementType.PRED && sum != 0 ? 1 : sum);
      sum = 0;
    }
  }

  private static final class OfComplex extends ProductSum {
    private final Matrix lhs;
    private final Matrix rhs;
    private Complex sum = Complex.ZERO;

    OfComplex(ArrayLiteral lhs, ArrayLiteral rhs, Pacer pacer) {
      super(pacer);
      this.lhs = Matrix.column(lhs, pacer);
      this.rhs = Matrix.column(rhs, pacer);
    }

    @Override
    void addProducts(int lhsStart, int rhsStart, int count) {
      for (int i = 0; i < count; i++) {
        sum = sum.plus(lhs.get(lhsStart + i, 0).times(rhs.get(rhsStart + i, 0)));
      }
    }

    @Override
    void addTimesZero(int rhsIndex) {
      sum = sum.plus(Complex.ZERO.times(rhs.get(rhsIndex, 0)));
    }

    @Override
    void finish(ArrayLiteral result, long index) {
      ElementAccess.setComplex(result, index, sum);
      sum = Complex.ZERO;
    }
  }
}
