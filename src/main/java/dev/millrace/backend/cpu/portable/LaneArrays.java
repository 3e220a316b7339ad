package dev.millrace.backend.cpu.portable;

import static dev.millrace.backend.cpu.task.RawMemory.ALL;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.millrace.compiler.kernel.ValueType;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;

/**
 * One thread's arrays for the loops that have no Vector API. The JIT vectorizes a loop over arrays,
 * but not over addresses, which it cannot tell apart. So the lanes are copied in and out.
 */
final class LaneArrays {
  /** The number of the array for a result; those before it are for arguments. */
  static final int RESULT = 3;

  private final int[][] ints = new int[RESULT + 1][TileFrame.LANES];
  private final long[][] longs = new long[RESULT + 1][TileFrame.LANES];
  private final float[][] floats = new float[RESULT + 1][TileFrame.LANES];
  private final double[][] doubles = new double[RESULT + 1][TileFrame.LANES];

  Object array(ValueType type, int number) {
    return switch (type) {
      case BOOL, I32 -> ints[number];
      case I64 -> longs[number];
      case F32 -> floats[number];
      case F64 -> doubles[number];
    };
  }

  /** Gives an array of some type with the bits of a register. */
  Object load(TileFrame frame, TileRegister register, ValueType type, int number, int lanes) {
    Object array = array(type, number);
    if (!register.isUniform()) {
      MemorySegment.copy(ALL, layout(type), frame.at(register), array, 0, lanes);
      return array;
    }
    long bits = frame.get(register, 0);
    switch (type) {
      case BOOL, I32 -> Arrays.fill(ints[number], 0, lanes, (int) bits);
      case I64 -> Arrays.fill(longs[number], 0, lanes, bits);
      case F32 -> Arrays.fill(floats[number], 0, lanes, Float.intBitsToFloat((int) bits));
      case F64 -> Arrays.fill(doubles[number], 0, lanes, Double.longBitsToDouble(bits));
    }
    return array;
  }

  /** Copies the result's array of some type to a register. */
  void store(TileFrame frame, TileRegister register, ValueType type, int lanes) {
    MemorySegment.copy(array(type, RESULT), 0, ALL, layout(type), frame.at(register), lanes);
  }

  private static ValueLayout layout(ValueType type) {
    return switch (type) {
      case BOOL, I32 -> JAVA_INT_UNALIGNED;
      case I64 -> JAVA_LONG_UNALIGNED;
      case F32 -> JAVA_FLOAT_UNALIGNED;
      case F64 -> JAVA_DOUBLE_UNALIGNED;
    };
  }
}
