package dev.millrace.backend.cpu.portable;

import static dev.millrace.device.host.RawMemory.ALL;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.millrace.backend.cpu.task.GrowingBlock;
import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.task.Scratch;
import dev.millrace.device.host.RawMemory;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** One thread's registers and its place in the kernel that it is running. */
final class TileFrame {
  static final int LANES = 1024;

  private final GrowingBlock memory = new GrowingBlock();
  private final LaneArrays arrays = new LaneArrays();
  private long origin;
  private long[] layout = {};
  private long[] places = {};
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

  /** Starts a kernel, at the origin of its axes, with the layout of its {@link Registers}. */
  void begin(long[] registers, int rank) {
    layout = registers;
    origin = memory.reserve(registers[registers.length - 1]);
    places = atLeast(registers.length, places);
    for (int i = 0; i < registers.length; i++) {
      places[i] = origin + registers[i];
    }
    position = atLeast(rank, position);
    Arrays.fill(position, 0, rank, 0);
  }

  /** Says where an operand starts, and which of its bytes exist. */
  void bind(int operand, long address, long firstByte, long endByte) {
    addresses[operand] = address;
    firstBytes[operand] = firstByte;
    endBytes[operand] = endByte;
  }

  /** Whether all of an operand's first elements exist. */
  boolean holds(int operand, long elements, int bytes) {
    return firstBytes[operand] == 0 && elements <= endBytes[operand] / bytes;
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

  LaneArrays arrays() {
    return arrays;
  }

  /** The address of a register's first lane. */
  long at(TileRegister register) {
    return places[register.number()];
  }

  /** The same for all registers, by their numbers. */
  long[] places() {
    return places;
  }

  /** Makes a register stand for other memory. */
  void aim(TileRegister register, long address) {
    places[register.number()] = address;
  }

  /** Undoes {@link #aim}, and gives the register's own address. */
  long home(TileRegister register) {
    aim(register, origin + layout[register.number()]);
    return at(register);
  }

  /** One lane, as the bits of a constant. */
  long get(TileRegister register, int lane) {
    long address = at(register) + (long) (lane & register.mask()) * register.bytes();
    return register.type().isWide()
        ? ALL.get(JAVA_LONG_UNALIGNED, address)
        : ALL.get(JAVA_INT_UNALIGNED, address);
  }

  void set(TileRegister register, int lane, long bits) {
    if (register.type().isWide()) {
      ALL.set(JAVA_LONG_UNALIGNED, at(register) + (long) lane * Long.BYTES, bits);
    } else {
      ALL.set(JAVA_INT_UNALIGNED, at(register) + (long) lane * Integer.BYTES, (int) bits);
    }
  }

  /**
   * Sets a range of lanes in pieces of 64 bytes, the widest vector, of which the last may overhang.
   */
  void fill(TileRegister register, int from, int to, long bits) {
    long word = register.type().isWide() ? bits : (bits << Integer.SIZE) | (bits & 0xFFFF_FFFFL);
    long start = at(register) + (long) from * register.bytes();
    long end = at(register) + (long) to * register.bytes();
    for (long line = start; line < end; line += 64) {
      long known = line & RawMemory.ADDRESS_BITS;
      for (int at = 0; at < 64; at += Long.BYTES) {
        ALL.set(JAVA_LONG_UNALIGNED, known + at, word);
      }
    }
  }

  /** Copies lanes to the start of another register, whose others it leaves alone. */
  void copy(TileRegister source, int from, TileRegister target, int lanes) {
    long bytes = source.bytes();
    if (!source.isUniform()) {
      MemorySegment.copy(ALL, at(source) + from * bytes, ALL, at(target), lanes * bytes);
      return;
    }
    long bits = get(source, 0);
    int whole = lanes - lanes % Registers.VECTOR_LANES;
    fill(target, 0, whole, bits);
    for (int lane = whole; lane < lanes; lane++) {
      set(target, lane, bits);
    }
  }

  private static long[] atLeast(int length, long[] array) {
    return array.length >= length ? array : new long[length];
  }
}
