package dev.millrace.backend.cpu.sort;

import java.util.Arrays;

/**
 * Orders keys that fit in cache. Two radix passes over the leading bits of the keys' range tell
 * nearly all of them apart, whatever their width, and the few ties are then ordered the same way.
 */
final class Argsort {
  private static final int MAX_INSERTED = 16;
  private static final int MIN_DIGIT_BITS = 6;
  private static final int MAX_DIGIT_BITS = 12;

  private final int[] lowPlaces = new int[1 << MAX_DIGIT_BITS];
  private final int[] highPlaces = new int[1 << MAX_DIGIT_BITS];

  /** Each has the two digits of a key above its index. */
  private long[] words = {};

  private long[] spare = {};

  /** Rearranges a range of indices by their keys. Indices of equal keys stay in their order. */
  void sort(long[] keys, int[] order, int from, int to) {
    if (to - from <= MAX_INSERTED) {
      insert(keys, order, from, to);
      return;
    }
    if (words.length < to) {
      words = new long[order.length];
      spare = new long[order.length];
    }
    long least = Long.MAX_VALUE;
    long most = Long.MIN_VALUE;
    for (int i = from; i < to; i++) {
      long key = keys[order[i]];
      least = Math.min(least, key);
      most = Math.max(most, key);
    }
    int bits = bitLength(most - least);
    int worthwhile = Math.clamp(bitLength(to - from - 1L), MIN_DIGIT_BITS, MAX_DIGIT_BITS);
    int digitBits = Math.min(worthwhile, (bits + 1) / 2);
    int dropped = Math.max(0, bits - 2 * digitBits);
    pack(keys, order, from, to, least, dropped);
    count(from, to, digitBits);
    distribute(words, spare, from, to, lowPlaces, Integer.SIZE, digitBits);
    distribute(spare, words, from, to, highPlaces, Integer.SIZE + digitBits, digitBits);
    unpack(order, from, to);
    if (dropped > 0) {
      sortTies(keys, order, from, to);
    }
  }

  /** Orders two adjacent sorted ranges, from both ends at once: neither end waits for the other. */
  static void merge(long[] keys, int[] order, int middle, int end) {
    int left = 0;
    int right = middle;
    int lastLeft = middle - 1;
    int lastRight = end - 1;
    int out = 0;
    int lastOut = end - 1;
    while (left <= lastLeft && right <= lastRight) {
      int takesRight = isLess(keys[right], keys[left]);
      int leavesRight = isLess(keys[lastRight], keys[lastLeft]);
      order[out++] = left + ((right - left) & -takesRight);
      order[lastOut--] = lastRight + ((lastLeft - lastRight) & -leavesRight);
      left += 1 - takesRight;
      right += takesRight;
      lastLeft -= leavesRight;
      lastRight -= 1 - leavesRight;
    }
    for (int next = left <= lastLeft ? left : right; out <= lastOut; next++) {
      order[out++] = next;
    }
  }

  private static void insert(long[] keys, int[] order, int from, int to) {
    for (int i = from + 1; i < to; i++) {
      int index = order[i];
      long key = keys[index];
      int place = i;
      for (; place > from && keys[order[place - 1]] > key; place--) {
        order[place] = order[place - 1];
      }
      order[place] = index;
    }
  }

  private void pack(long[] keys, int[] order, int from, int to, long least, int dropped) {
    for (int i = from; i < to; i++) {
      words[i] = ((keys[order[i]] - least) >>> dropped << Integer.SIZE) | order[i];
    }
  }

  private void unpack(int[] order, int from, int to) {
    for (int i = from; i < to; i++) {
      order[i] = (int) words[i];
    }
  }

  /** Finds where the first word with each value of each digit goes. */
  private void count(int from, int to, int digitBits) {
    int values = 1 << digitBits;
    Arrays.fill(lowPlaces, 0, values, 0);
    Arrays.fill(highPlaces, 0, values, 0);
    for (int i = from; i < to; i++) {
      int digits = (int) (words[i] >>> Integer.SIZE);
      lowPlaces[digits & (values - 1)]++;
      highPlaces[digits >>> digitBits]++;
    }
    for (int digit = 0, low = from, high = from; digit < values; digit++) {
      int lows = lowPlaces[digit];
      int highs = highPlaces[digit];
      lowPlaces[digit] = low;
      highPlaces[digit] = high;
      low += lows;
      high += highs;
    }
  }

  private static void distribute(
      long[] source, long[] target, int from, int to, int[] places, int shift, int digitBits) {
    int mask = (1 << digitBits) - 1;
    for (int i = from; i < to; i++) {
      long word = source[i];
      target[places[(int) (word >>> shift) & mask]++] = word;
    }
  }

  private void sortTies(long[] keys, int[] order, int from, int to) {
    for (int start = nextTie(from, to); start < to; ) {
      int end = start + 2;
      while (end < to && tie(start, end)) {
        end++;
      }
      sort(keys, order, start, end);
      start = nextTie(end, to);
    }
  }

  private int nextTie(int from, int to) {
    for (int i = from; i < to - 1; i++) {
      if (tie(i, i + 1)) {
        return i;
      }
    }
    return to;
  }

  private boolean tie(int first, int second) {
    return (words[first] ^ words[second]) >>> Integer.SIZE == 0;
  }

  /** 1 or 0, without a branch, and right even where the difference overflows. */
  private static int isLess(long x, long y) {
    long difference = x - y;
    return (int) ((difference ^ ((x ^ y) & (difference ^ x))) >>> (Long.SIZE - 1));
  }

  private static int bitLength(long unsigned) {
    return Long.SIZE - Long.numberOfLeadingZeros(unsigned);
  }
}
