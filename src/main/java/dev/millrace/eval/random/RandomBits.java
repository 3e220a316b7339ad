package dev.millrace.eval.random;

import dev.millrace.eval.array.Application;
import dev.millrace.eval.array.ElementAccess;
import dev.millrace.eval.array.Pacer;
import dev.millrace.eval.array.Walk;
import dev.millrace.hlo.Attributes;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import java.util.List;

/**
 * The counter-based generators of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3",
 * with their bits laid out as XLA lays them out. The state is a key, then a counter. Types narrower
 * than 32 bits take the low bits of a 32-bit word each.
 */
public final class RandomBits {
  private static final int[] THREEFRY_ROTATIONS = {13, 15, 26, 6, 17, 29, 16, 24};
  private static final int THREEFRY_PARITY = 0x1BD11BDA;
  private static final long PHILOX_MULTIPLIER_0 = 0xD2511F53L;
  private static final long PHILOX_MULTIPLIER_1 = 0xCD9E8D57L;
  private static final int PHILOX_KEY_STEP_0 = 0x9E3779B9;
  private static final int PHILOX_KEY_STEP_1 = 0xBB67AE85;

  private RandomBits() {}

  public static Literal generate(Application operation) {
    ArrayLiteral state = ElementAccess.duplicate(operation.operand(0));
    ArrayLiteral bits = operation.newResults().get(1);
    switch (operation.attributes(Attributes.RngBits.class).algorithm()) {
      case RNG_THREE_FRY -> fillByThreeFry(state, bits, operation.pacer());
      case RNG_PHILOX, RNG_DEFAULT -> fillByPhilox(state, bits, operation.pacer());
    }
    return operation.assemble(List.of(state, bits));
  }

  /** The 20-round ThreeFry of two 32-bit words, which each {@code long} holds low word first. */
  public static long threeFry(long key, long counter) {
    int[] keys = {(int) key, (int) (key >>> 32), (int) key ^ (int) (key >>> 32) ^ THREEFRY_PARITY};
    int low = (int) counter + keys[0];
    int high = (int) (counter >>> 32) + keys[1];
    for (int round = 0; round < 20; round++) {
      low += high;
      high = Integer.rotateLeft(high, THREEFRY_ROTATIONS[round % 8]) ^ low;
      if (round % 4 == 3) {
        int injection = round / 4 + 1;
        low += keys[injection % 3];
        high += keys[(injection + 1) % 3] + injection;
      }
    }
    return pair(low, high);
  }

  private static void fillByThreeFry(ArrayLiteral state, ArrayLiteral bits, Pacer pacer) {
    long key = state.getLong(0);
    long counter = state.getLong(1);
    long count = bits.positions();
    if (bits.type().componentType().bits() == Long.SIZE || count <= 1) {
      for (long i = 0; i < count; i++) {
        bits.setLong(i, threeFry(key, counter + i));
        pacer.advance(1);
      }
      state.setLong(1, counter + count);
      return;
    }
    // The two words of one block go to neighbours along one dimension.
    int split = splitDimension(bits.shape());
    long size = bits.shape().dimension(split);
    long inner = bits.shape().strides()[split];
    long half = Math.ceilDiv(size, 2);
    long outer = count / size / inner;
    for (Walk at = new Walk(new long[] {outer, size, inner}, pacer); at.next(); ) {
      long block = (at.index(0) * half + at.index(1) / 2) * inner + at.index(2);
      bits.setLong(at.position(), threeFry(key, counter + block) >>> (at.index(1) % 2 * 32));
    }
    state.setLong(1, counter + outer * half * inner);
  }

  /** The first even dimension, or else the first of the longest. */
  private static int splitDimension(ArrayShape shape) {
    int longest = 0;
    for (int d = 0; d < shape.rank(); d++) {
      if (shape.dimension(d) % 2 == 0) {
        return d;
      }
      longest = shape.dimension(d) > shape.dimension(longest) ? d : longest;
    }
    return longest;
  }

  /** The counter has 128 bits. A state of two words uses the key as its upper half. */
  private static void fillByPhilox(ArrayLiteral state, ArrayLiteral bits, Pacer pacer) {
    boolean wide = bits.type().componentType().bits() == Long.SIZE;
    int perBlock = wide ? 2 : 4;
    long key = state.getLong(0);
    long low = state.getLong(1);
    long high = state.positions() > 2 ? state.getLong(2) : key;
    for (long first = 0; first < bits.positions(); first += perBlock) {
      int[] block = philox(key, low, high);
      for (int i = 0; i < perBlock && first + i < bits.positions(); i++) {
        bits.setLong(first + i, wide ? pair(block[2 * i], block[2 * i + 1]) : block[i]);
      }
      low++;
      high += low == 0 ? 1 : 0;
      pacer.advance(perBlock);
    }
    state.setLong(1, low);
    if (state.positions() > 2) {
      state.setLong(2, high);
    }
  }

  /** The 10-round Philox of four 32-bit words. */
  private static int[] philox(long key, long low, long high) {
    int[] words = {(int) low, (int) (low >>> 32), (int) high, (int) (high >>> 32)};
    int key0 = (int) key;
    int key1 = (int) (key >>> 32);
    for (int round = 0; round < 10; round++) {
      long product0 = Integer.toUnsignedLong(words[0]) * PHILOX_MULTIPLIER_0;
      long product1 = Integer.toUnsignedLong(words[2]) * PHILOX_MULTIPLIER_1;
      words[0] = (int) (product1 >>> 32) ^ words[1] ^ key0;
      words[1] = (int) product1;
      words[2] = (int) (product0 >>> 32) ^ words[3] ^ key1;
      words[3] = (int) product0;
      key0 += PHILOX_KEY_STEP_0;
      key1 += PHILOX_KEY_STEP_1;
    }
    return words;
  }

  private static long pair(int low, int high) {
    return Integer.toUnsignedLong(low) | ((long) high << 32);
  }
}
