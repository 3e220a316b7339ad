package dev.millrace.backend.cpu.portable;

import dev.millrace.compiler.kernel.ValueType;

/** Selects with masks: a branch on data would be mispredicted half the time. */
final class Selections {
  private Selections() {}

  static TileStep step(
      TileRegister result, TileRegister condition, TileRegister x, TileRegister y) {
    ValueType bits = result.type().isWide() ? ValueType.I64 : ValueType.I32;
    return (frame, lanes) -> {
      LaneArrays arrays = frame.arrays();
      int[] choices = (int[]) arrays.read(frame, condition, ValueType.BOOL, 0, lanes);
      int taken = count(choices, lanes);
      // Away from the edges of a padding or a concatenation, all lanes choose alike.
      if (taken == 0 || taken == lanes) {
        frame.copy(taken == 0 ? y : x, 0, result, lanes);
        return;
      }
      Object first = arrays.read(frame, x, bits, 1, lanes);
      Object second = arrays.read(frame, y, bits, 2, lanes);
      Object chosen = arrays.toWrite(result, bits);
      if (chosen instanceof int[] ints) {
        select(ints, choices, (int[]) first, (int[]) second, lanes);
      } else {
        select((long[]) chosen, choices, (long[]) first, (long[]) second, lanes);
      }
      arrays.written(frame, result, bits, lanes);
    };
  }

  private static int count(int[] condition, int lanes) {
    int count = 0;
    for (int i = 0; i < lanes; i++) {
      count += condition[i];
    }
    return count;
  }

  private static void select(int[] result, int[] condition, int[] x, int[] y, int lanes) {
    for (int i = 0; i < lanes; i++) {
      result[i] = y[i] ^ ((x[i] ^ y[i]) & -condition[i]);
    }
  }

  private static void select(long[] result, int[] condition, long[] x, long[] y, int lanes) {
    for (int i = 0; i < lanes; i++) {
      result[i] = y[i] ^ ((x[i] ^ y[i]) & -condition[i]);
    }
  }
}
