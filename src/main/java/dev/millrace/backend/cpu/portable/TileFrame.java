package dev.millrace.backend.cpu.portable;

import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.task.Scratch;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** One thread's registers and its place in the kernel that it is running. */
final class TileFrame {
  static final int LANES = 512;

  private @Nullable Object[] arrays = {};
  private @Nullable MemorySegment[] views = {};
  private long[] position = {};
  private long[] scalars = {};
  private long[] addresses = {};
  private long[] firstBytes = {};
  private long[] endBytes = {};

  private @Nullable Operands operands;

  private TileFrame() {}

  /** This thread's frame, with a launch's operands and room for {@code extra} more. */
  static TileFrame open(Scratch scratch, Operands operands, long[] operandBytes, int extra) {
    TileFrame frame = scratch.onHeap(TileFrame.class, TileFrame::new);
    frame.operands = operands;
    int count = operandBytes.length + extra;
    frame.addresses = atLeast(count, frame.addresses);
    frame.firstBytes = atLeast(count, frame.firstBytes);
    frame.endBytes = atLeast(count, frame.endBytes);
    for (int operand = 0; operand < operandBytes.length; operand++) {
      frame.bind(operand, operands.address(operand), 0, operandBytes[operand]);
    }
    return frame;
  }

  boolean isCancelled() {
    return operands != null && operands.isCancelled();
  }

  void reserve(int registers, int rank) {
    if (arrays.length < registers) {
      arrays = Arrays.copyOf(arrays, registers);
      views = Arrays.copyOf(views, registers);
    }
    position = atLeast(rank, position);
  }

  /** Says where an operand starts, and which of its bytes exist. */
  void bind(int operand, long address, long firstByte, long endByte) {
    addresses[operand] = address;
    firstBytes[operand] = firstByte;
    endBytes[operand] = endByte;
  }

  /** The address of some bytes of an operand, which must exist. */
  long address(int operand, long offset, int bytes) {
    if (offset < firstBytes[operand] || offset > endBytes[operand] - bytes) {
      throw new IndexOutOfBoundsException(
          "a kernel reached byte %d of operand %d, outside [%d, %d)"
              .formatted(offset, operand, firstBytes[operand], endBytes[operand]));
    }
    return addresses[operand] + offset;
  }

  /** The coordinates of the tile's first point. */
  long[] position() {
    return position;
  }

  /** Room for code that works on one point at a time. */
  long[] scalars(int count) {
    scalars = atLeast(count, scalars);
    return scalars;
  }

  Object array(TileRegister register) {
    Object array = arrays[register.number()];
    if (array == null) {
      array =
          switch (register.type()) {
            case BOOL, I32 -> new int[LANES];
            case I64 -> new long[LANES];
            case F32 -> new float[LANES];
            case F64 -> new double[LANES];
          };
      arrays[register.number()] = array;
    }
    return array;
  }

  int[] ints(TileRegister register) {
    return (int[]) array(register);
  }

  long[] longs(TileRegister register) {
    return (long[]) array(register);
  }

  float[] floats(TileRegister register) {
    return (float[]) array(register);
  }

  double[] doubles(TileRegister register) {
    return (double[]) array(register);
  }

  /** A register as bytes. */
  MemorySegment view(TileRegister register) {
    MemorySegment view = views[register.number()];
    if (view == null) {
      view =
          switch (register.type()) {
            case BOOL, I32 -> MemorySegment.ofArray(ints(register));
            case I64 -> MemorySegment.ofArray(longs(register));
            case F32 -> MemorySegment.ofArray(floats(register));
            case F64 -> MemorySegment.ofArray(doubles(register));
          };
      views[register.number()] = view;
    }
    return view;
  }

  /** One lane, as the bits of a constant. */
  long get(TileRegister register, int lane) {
    return switch (register.type()) {
      case BOOL, I32 -> ints(register)[lane];
      case I64 -> longs(register)[lane];
      case F32 -> Float.floatToRawIntBits(floats(register)[lane]);
      case F64 -> Double.doubleToRawLongBits(doubles(register)[lane]);
    };
  }

  void fill(TileRegister register, int from, int to, long bits) {
    switch (register.type()) {
      case BOOL, I32 -> Arrays.fill(ints(register), from, to, (int) bits);
      case I64 -> Arrays.fill(longs(register), from, to, bits);
      case F32 -> Arrays.fill(floats(register), from, to, Float.intBitsToFloat((int) bits));
      case F64 -> Arrays.fill(doubles(register), from, to, Double.longBitsToDouble(bits));
    }
  }

  /** Copies lanes to the start of another register. */
  void copy(TileRegister source, int from, TileRegister target, int lanes) {
    System.arraycopy(array(source), from, array(target), 0, lanes);
  }

  private static long[] atLeast(int length, long[] array) {
    return array.length >= length ? array : new long[length];
  }
}
