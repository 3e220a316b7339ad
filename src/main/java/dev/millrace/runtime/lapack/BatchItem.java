package dev.millrace.runtime.lapack;

import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** One matrix of a batch: its share of each operand and result. */
record BatchItem(List<Shares> operands, List<Shares> results, long number) {
  /** An array cut into one part of some shape for each item. */
  record Shares(MemorySegment data, ArrayShape shape, long bytes) {
    /** A result that no routine writes may have any shape, and then has empty shares. */
    static Shares of(ArrayLiteral array, List<Long> batch) {
      List<Long> sizes = array.shape().dimensions();
      boolean isBatched =
          sizes.size() >= batch.size() && sizes.subList(0, batch.size()).equals(batch);
      ArrayShape shape =
          ArrayShape.of(
              array.type(), isBatched ? sizes.subList(batch.size(), sizes.size()) : List.of(0L));
      return new Shares(array.data(), shape, shape.byteSize());
    }

    MemorySegment at(long number) {
      return data.asSlice(number * bytes, bytes);
    }
  }

  ArrayLiteral operand(int index) {
    return new ArrayLiteral(operands.get(index).shape(), operandData(index));
  }

  ArrayLiteral result(int index) {
    return new ArrayLiteral(results.get(index).shape(), resultData(index));
  }

  MemorySegment operandData(int index) {
    return operands.get(index).at(number);
  }

  MemorySegment resultData(int index) {
    return results.get(index).at(number);
  }

  boolean isFinite() {
    boolean finite = true;
    for (Shares operand : operands) {
      finite &= isFinite(operand.at(number), operand.shape().type().componentType());
    }
    return finite;
  }

  private static boolean isFinite(MemorySegment data, ElementType type) {
    // Only an exponent of all ones carries into the sign. Integer loops become vector code.
    if (type == ElementType.F32) {
      int signs = 0;
      for (int i = 0, count = (int) (data.byteSize() / Float.BYTES); i < count; i++) {
        signs |= (data.getAtIndex(JAVA_INT_UNALIGNED, i) & 0x7F80_0000) + 0x0080_0000;
      }
      return signs >= 0;
    }
    long signs = 0;
    for (int i = 0, count = type.isFloat() ? (int) (data.byteSize() / Double.BYTES) : 0;
        i < count;
        i++) {
      signs |= (data.getAtIndex(JAVA_LONG_UNALIGNED, i) & (0x7FFL << 52)) + (1L << 52);
    }
    return signs >= 0;
  }
}
