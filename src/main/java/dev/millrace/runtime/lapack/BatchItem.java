package dev.millrace.runtime.lapack;

import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** One matrix of a batch: its share of each operand and result. */
record BatchItem(List<Shares> operands, List<Shares> results, long number) {
  private static final int PIECE_WORDS = 2048;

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

  /**
   * In an array, which is quick before the JIT is done too. Ones in an exponent carry into the
   * sign.
   */
  private static boolean isFinite(MemorySegment data, ElementType type) {
    long words = type.isFloat() ? data.byteSize() / Integer.BYTES : 0;
    int[] piece = new int[(int) Math.min(words, PIECE_WORDS)];
    int step = type.bytes() / Integer.BYTES;
    int exponent = step == 1 ? 0x7F80_0000 : 0x7FF0_0000;
    int one = Integer.lowestOneBit(exponent);
    int signs = 0;
    for (long done = 0; done < words; done += piece.length) {
      int count = (int) Math.min(piece.length, words - done);
      MemorySegment.copy(data, JAVA_INT_UNALIGNED, done * Integer.BYTES, piece, 0, count);
      for (int i = step - 1; i < count; i += step) {
        signs |= (piece[i] & exponent) + one;
      }
    }
    return signs >= 0;
  }
}
