package dev.millrace.backend.cpu.portable;

import static dev.millrace.device.host.RawMemory.ALL;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.millrace.compiler.kernel.ValueType;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * One thread's arrays for the loops that have no Vector API. The JIT vectorizes a loop over arrays,
 * but not over addresses, which it cannot tell apart. So a register that is no array itself is
 * copied to one and back.
 */
final class LaneArrays {
  /** The first arrays of each type are for copies: three arguments, and then a result. */
  private static final int RESULT = 3;

  private static final int COPIES = RESULT + 1;
  private static final int TYPES = ValueType.values().length;

  private @Nullable Object[] arrays = {};

  /** An array of some type with the bits of a register, which is a loop's nth argument. */
  Object read(TileFrame frame, TileRegister register, ValueType type, int nth, int lanes) {
    if (register.isArray()) {
      return own(register);
    }
    Object array = array(type, nth);
    if (register.isUniform()) {
      fillArray(array, lanes, frame.get(register, 0));
      return array;
    }
    long from = frame.at(register);
    switch (array) {
      case int[] ints -> MemorySegment.copy(ALL, JAVA_INT_UNALIGNED, from, ints, 0, lanes);
      case long[] longs -> MemorySegment.copy(ALL, JAVA_LONG_UNALIGNED, from, longs, 0, lanes);
      case float[] floats -> MemorySegment.copy(ALL, JAVA_FLOAT_UNALIGNED, from, floats, 0, lanes);
      default -> MemorySegment.copy(ALL, JAVA_DOUBLE_UNALIGNED, from, (double[]) array, 0, lanes);
    }
    return array;
  }

  /** An array of some type for a register's new bits, which {@link #written} then stores. */
  Object toWrite(TileRegister register, ValueType type) {
    return register.isArray() ? own(register) : array(type, RESULT);
  }

  void written(TileFrame frame, TileRegister register, ValueType type, int lanes) {
    if (register.isArray()) {
      return;
    }
    long to = frame.at(register);
    switch (array(type, RESULT)) {
      case int[] ints -> MemorySegment.copy(ints, 0, ALL, JAVA_INT_UNALIGNED, to, lanes);
      case long[] longs -> MemorySegment.copy(longs, 0, ALL, JAVA_LONG_UNALIGNED, to, lanes);
      case float[] floats -> MemorySegment.copy(floats, 0, ALL, JAVA_FLOAT_UNALIGNED, to, lanes);
      case Object other ->
          MemorySegment.copy((double[]) other, 0, ALL, JAVA_DOUBLE_UNALIGNED, to, lanes);
    }
  }

  void fill(TileRegister array, int lanes, long bits) {
    fillArray(own(array), lanes, bits);
  }

  private static void fillArray(Object array, int lanes, long bits) {
    switch (array) {
      case int[] ints -> Arrays.fill(ints, 0, lanes, (int) bits);
      case long[] longs -> Arrays.fill(longs, 0, lanes, bits);
      case float[] floats -> Arrays.fill(floats, 0, lanes, Float.intBitsToFloat((int) bits));
      default -> Arrays.fill((double[]) array, 0, lanes, Double.longBitsToDouble(bits));
    }
  }

  private Object own(TileRegister register) {
    return array(register.type(), COPIES + register.number());
  }

  @SuppressWarnings("EnumOrdinal") // Indexes a table that never leaves the process.
  private Object array(ValueType type, int number) {
    int index = number * TYPES + type.ordinal();
    if (index >= arrays.length) {
      arrays = Arrays.copyOf(arrays, 2 * index + TYPES);
    }
    Object array = arrays[index];
    if (array == null) {
      array =
          switch (type) {
            case BOOL, I32 -> new int[TileFrame.LANES];
            case I64 -> new long[TileFrame.LANES];
            case F32 -> new float[TileFrame.LANES];
            case F64 -> new double[TileFrame.LANES];
          };
      arrays[index] = array;
    }
    return array;
  }
}
