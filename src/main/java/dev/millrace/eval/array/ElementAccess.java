package dev.millrace.eval.array;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import java.util.List;

/** Whole elements of arrays, whatever their type, by row-major index. */
public final class ElementAccess {
  private static final long MAX_ON_HEAP =
      Math.min(1 << 30, Runtime.getRuntime().maxMemory() / 4 / Double.BYTES);

  private ElementAccess() {}

  public static void copy(ArrayLiteral from, long fromIndex, ArrayLiteral to, long toIndex) {
    if (from.type().isComplex()) {
      to.setLong(2 * toIndex, from.getLong(2 * fromIndex));
      to.setLong(2 * toIndex + 1, from.getLong(2 * fromIndex + 1));
    } else {
      to.setLong(toIndex, from.getLong(fromIndex));
    }
  }

  public static Complex getComplex(ArrayLiteral array, long index) {
    return array.type().isComplex()
        ? new Complex(array.getDouble(2 * index), array.getDouble(2 * index + 1))
        : Complex.of(array.getDouble(index));
  }

  /** Rounds and stores a value; an array of floats takes its real part. */
  public static void setComplex(ArrayLiteral array, long index, Complex value) {
    if (array.type().isComplex()) {
      array.setDouble(2 * index, value.re());
      array.setDouble(2 * index + 1, value.im());
    } else {
      array.setDouble(index, value.re());
    }
  }

  /** An integer used as an index. A u64 past the signed range is as far out as any can be. */
  public static long getIndex(ArrayLiteral array, long index) {
    long value = array.getLong(index);
    return value < 0 && !array.type().isSigned() ? Long.MAX_VALUE : value;
  }

  public static ArrayLiteral duplicate(ArrayLiteral array) {
    ArrayLiteral copy = ArrayLiteral.allocate(array.shape());
    copy.data().copyFrom(array.data());
    return copy;
  }

  public static Literal zeros(Shape shape) {
    return Literal.assemble(
        shape,
        shape.leaves().stream()
            .map(leaf -> ArrayLiteral.allocate(ArrayShape.of(leaf.type(), leaf.dimensions())))
            .iterator());
  }

  /** The length for a working array of 8-byte values, if the heap can spare one. */
  public static int heapLength(long length) {
    if (length > MAX_ON_HEAP) {
      throw new MillraceException(
          Fault.TOO_LARGE,
          "the evaluator needs %d working values at once, and this heap allows %d: raise -Xmx"
              .formatted(length, MAX_ON_HEAP));
    }
    return (int) length;
  }

  public static long[] sizes(ArrayShape shape) {
    long[] sizes = new long[shape.rank()];
    for (int d = 0; d < sizes.length; d++) {
      sizes[d] = shape.dimension(d);
    }
    return sizes;
  }

  /** The entries of {@code perDimension} for the given dimensions, in their order. */
  public static long[] pick(long[] perDimension, List<Integer> dimensions) {
    return dimensions.stream().mapToLong(d -> perDimension[d]).toArray();
  }

  /** The number of indices that the given dimensions span together. */
  public static long count(ArrayShape shape, List<Integer> dimensions) {
    return dimensions.stream().mapToLong(shape::dimension).reduce(1, (a, b) -> a * b);
  }
}
