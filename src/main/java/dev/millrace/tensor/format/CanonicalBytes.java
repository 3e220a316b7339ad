package dev.millrace.tensor.format;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.Arrays;
import java.util.List;

/** Brings freshly read bytes into the one storage that literals and kernels assume. */
final class CanonicalBytes {
  private CanonicalBytes() {}

  /** Refuses a byte that is no value of a type narrower than a byte. */
  static ArrayLiteral checkCanonical(ArrayLiteral array) {
    ElementType type = array.type();
    if (type.bits() < Byte.SIZE) {
      for (long i = 0; i < array.data().byteSize(); i++) {
        byte stored = array.data().get(JAVA_BYTE, i);
        if (type.wrap(stored) != stored) {
          throw Refusals.invalid(
              "index %s: %d does not fit %s"
                  .formatted(
                      index(array.shape(), i),
                      type.isSigned() ? stored : Byte.toUnsignedInt(stored),
                      type));
        }
      }
    }
    return array;
  }

  /** XLA and ml_dtypes leave the unused bits of a narrow negative number zero. */
  static ArrayLiteral extendSigns(ArrayLiteral array) {
    int bits = array.type().bits();
    if (array.type().isSigned() && bits < Byte.SIZE) {
      for (long i = 0; i < array.data().byteSize(); i++) {
        byte stored = array.data().get(JAVA_BYTE, i);
        if (stored >> bits == 0) {
          array.setLong(i, stored);
        }
      }
    }
    return checkCanonical(array);
  }

  static void reverseByteOrder(ArrayLiteral array) {
    int unused = Long.SIZE - Byte.SIZE * array.type().componentType().bytes();
    for (long i = 0, count = array.positions(); i < count; i++) {
      array.setLong(i, Long.reverseBytes(array.getLong(i)) >>> unused);
    }
  }

  /** The value of an array whose elements lie in the order {@code minorToMajor}. */
  static ArrayLiteral toRowMajor(
      ArrayLiteral stored, List<Integer> minorToMajor, ReadBudget budget) {
    ArrayShape shape = stored.shape();
    if (minorToMajor.equals(shape.layout().minorToMajor())) {
      return stored;
    }
    ArrayLiteral result = budget.allocate(shape);
    int parts = shape.type().isComplex() ? 2 : 1;
    long[] rowMajorStrides = shape.strides();
    long[] sizes = minorToMajor.stream().mapToLong(shape::dimension).toArray();
    long[] strides = minorToMajor.stream().mapToLong(d -> rowMajorStrides[d] * parts).toArray();
    long[] index = new long[sizes.length];
    long target = 0;
    for (long source = 0, end = stored.positions(); source < end; source += parts) {
      for (int part = 0; part < parts; part++) {
        result.setLong(target + part, stored.getLong(source + part));
      }
      for (int d = 0; d < sizes.length; d++) {
        target += strides[d];
        if (++index[d] < sizes[d]) {
          break;
        }
        target -= sizes[d] * strides[d];
        index[d] = 0;
      }
    }
    return result;
  }

  /** An element's index, such as {@code [1, 2]}. */
  static String index(ArrayShape shape, long element) {
    long[] index = shape.strides();
    long rest = element;
    for (int d = 0; d < index.length; d++) {
      long stride = Math.max(1, index[d]);
      index[d] = rest / stride;
      rest %= stride;
    }
    return Arrays.toString(index);
  }
}
