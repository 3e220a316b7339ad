package dev.millrace.backend.cpu.portable;

/** Selects with masks: a branch on data would be mispredicted half the time. */
final class Selections {
  private Selections() {}

  static TileStep step(
      TileRegister result, TileRegister condition, TileRegister x, TileRegister y) {
    TileStep mixed = mixed(result, condition, x, y);
    // Away from the edges of a padding or a concatenation, all lanes choose alike.
    return (frame, lanes) -> {
      int taken = count(frame.ints(condition), lanes);
      if (taken == 0 || taken == lanes) {
        frame.copy(taken == 0 ? y : x, 0, result, lanes);
      } else {
        mixed.run(frame, lanes);
      }
    };
  }

  private static int count(int[] condition, int lanes) {
    int count = 0;
    for (int i = 0; i < lanes; i++) {
      count += condition[i];
    }
    return count;
  }

  private static TileStep mixed(
      TileRegister result, TileRegister condition, TileRegister x, TileRegister y) {
    return switch (result.type()) {
      case BOOL, I32 ->
          (f, lanes) -> select(f.ints(result), f.ints(condition), f.ints(x), f.ints(y), lanes);
      case I64 ->
          (f, lanes) -> select(f.longs(result), f.ints(condition), f.longs(x), f.longs(y), lanes);
      case F32 ->
          (f, lanes) ->
              select(f.floats(result), f.ints(condition), f.floats(x), f.floats(y), lanes);
      case F64 ->
          (f, lanes) ->
              select(f.doubles(result), f.ints(condition), f.doubles(x), f.doubles(y), lanes);
    };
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

  private static void select(float[] result, int[] condition, float[] x, float[] y, int lanes) {
    for (int i = 0; i < lanes; i++) {
      int otherwise = Float.floatToRawIntBits(y[i]);
      int difference = Float.floatToRawIntBits(x[i]) ^ otherwise;
      result[i] = Float.intBitsToFloat(otherwise ^ (difference & -condition[i]));
    }
  }

  private static void select(double[] result, int[] condition, double[] x, double[] y, int lanes) {
    for (int i = 0; i < lanes; i++) {
      long otherwise = Double.doubleToRawLongBits(y[i]);
      long difference = Double.doubleToRawLongBits(x[i]) ^ otherwise;
      result[i] = Double.longBitsToDouble(otherwise ^ (difference & -condition[i]));
    }
  }
}
