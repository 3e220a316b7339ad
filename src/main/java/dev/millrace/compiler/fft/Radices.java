package dev.millrace.compiler.fft;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Splits a length into the sizes of its butterflies. */
final class Radices {
  /** A larger butterfly outgrows the registers, and a smaller one costs more passes. */
  private static final int MAX_RADIX = 16;

  /** A prime cannot be split, and its butterfly's code grows with its square. */
  private static final int MAX_PRIME = 31;

  private Radices() {}

  /** Whether butterflies alone can transform this length. */
  static boolean isSmooth(long length) {
    return primes(length).stream().mapToLong(Long::valueOf).reduce(1, (a, b) -> a * b) == length;
  }

  /** The least smooth length from {@code least} on whose stages all fill whole vectors. */
  static long quickLength(long least) {
    long best = Long.MAX_VALUE;
    for (long fives = MAX_RADIX; fives < 5 * Math.max(least, MAX_RADIX); fives *= 5) {
      for (long threes = fives; threes < best; threes *= 3) {
        long length = threes;
        while (length < least) {
          length *= 2;
        }
        best = Math.min(best, length);
      }
    }
    return best;
  }

  /**
   * Few factors of a smooth length, of about one size. The last is the largest, since each earlier
   * stage walks runs of a multiple of it.
   */
  static List<Integer> of(long length) {
    if (length % MAX_RADIX == 0 && length >= MAX_RADIX * MAX_RADIX / 2) {
      List<Integer> radices = balanced(length / MAX_RADIX);
      radices.add(MAX_RADIX);
      return radices;
    }
    return balanced(length);
  }

  private static List<Integer> balanced(long length) {
    List<Integer> radices = new ArrayList<>(List.of(1));
    for (long reach = MAX_RADIX; reach < length; reach *= MAX_RADIX) {
      radices.add(1);
    }
    for (int prime : primes(length).reversed()) {
      int least = Collections.min(radices);
      if (least == 1 || least * prime <= MAX_RADIX) {
        radices.set(radices.indexOf(least), least * prime);
      } else {
        radices.add(prime);
      }
    }
    radices.removeIf(radix -> radix == 1 && length > 1);
    Collections.sort(radices);
    return radices;
  }

  /** The prime factors up to {@link #MAX_PRIME}, ascending. */
  static List<Integer> primes(long length) {
    List<Integer> primes = new ArrayList<>();
    long rest = length;
    for (int prime = 2; prime <= MAX_PRIME; prime++) {
      for (; rest % prime == 0; rest /= prime) {
        primes.add(prime);
      }
    }
    return primes;
  }
}
