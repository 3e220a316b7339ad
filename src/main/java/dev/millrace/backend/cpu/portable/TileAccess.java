package dev.millrace.backend.cpu.portable;

import static dev.millrace.backend.cpu.task.RawMemory.ALL;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.millrace.compiler.kernel.Storage;
import java.lang.foreign.MemorySegment;

/** Moves a tile between an operand and a register, run by run. Both ends of a run are checked. */
record TileAccess(int operand, Storage storage, TileIndex index) {
  /** Shorter runs are not worth a call to copy them. */
  private static final int MIN_BULK_LANES = 16;

  /** Lanes whose index is outside {@code [0, limit)} keep whatever they held. */
  TileStep loadTo(TileRegister target, long limit) {
    return (frame, lanes) -> {
      long base = index.base(frame);
      long step = index.step();
      for (int run = 0; run * index.runLanes() < lanes; run++) {
        int from = run * index.runLanes();
        int to = Math.min(lanes, from + index.runLanes());
        long first = base + index.offset(frame, run);
        long last = first + (to - 1 - from) * step;
        if (Math.max(first, last) < 0 || Math.min(first, last) >= limit) {
          continue;
        }
        while (from < to && Long.compareUnsigned(first, limit) >= 0) {
          from++;
          first += step;
        }
        while (from < to && Long.compareUnsigned(first + (to - 1 - from) * step, limit) >= 0) {
          to--;
        }
        if (from < to) {
          read(frame, runAddress(frame, first, to - from), target, from, to);
        }
      }
    };
  }

  TileStep storeFrom(TileRegister source) {
    return (frame, lanes) -> {
      long base = index.base(frame);
      for (int run = 0; run * index.runLanes() < lanes; run++) {
        int from = run * index.runLanes();
        int to = Math.min(lanes, from + index.runLanes());
        write(
            frame, runAddress(frame, base + index.offset(frame, run), to - from), source, from, to);
      }
    };
  }

  /** The address of one lane's element. */
  long address(TileFrame frame, int lane) {
    return elementAddress(frame, index.at(frame, lane));
  }

  /** Reads one element as the bits of a constant. */
  long get(long address) {
    return switch (storage) {
      case S8 -> ALL.get(JAVA_BYTE, address);
      case U8 -> Byte.toUnsignedInt(ALL.get(JAVA_BYTE, address));
      case S16 -> ALL.get(JAVA_SHORT_UNALIGNED, address);
      case U16 -> Short.toUnsignedInt(ALL.get(JAVA_SHORT_UNALIGNED, address));
      case I32, F32 -> ALL.get(JAVA_INT_UNALIGNED, address);
      case I64, F64 -> ALL.get(JAVA_LONG_UNALIGNED, address);
    };
  }

  void set(long address, long bits) {
    switch (storage) {
      case S8, U8 -> ALL.set(JAVA_BYTE, address, (byte) bits);
      case S16, U16 -> ALL.set(JAVA_SHORT_UNALIGNED, address, (short) bits);
      case I32, F32 -> ALL.set(JAVA_INT_UNALIGNED, address, (int) bits);
      case I64, F64 -> ALL.set(JAVA_LONG_UNALIGNED, address, bits);
    }
  }

  private long runAddress(TileFrame frame, long first, int lanes) {
    elementAddress(frame, first + (lanes - 1) * index.step());
    return elementAddress(frame, first);
  }

  private long elementAddress(TileFrame frame, long element) {
    return frame.address(operand, element * storage.bytes(), storage.bytes());
  }

  private boolean isBulk(int lanes) {
    return index.step() == 1 && lanes >= MIN_BULK_LANES && storage.bytes() >= Integer.BYTES;
  }

  private void read(TileFrame frame, long address, TileRegister target, int from, int to) {
    long bytes = storage.bytes();
    long stride = index.step() * bytes;
    if (stride == 0) {
      frame.fill(target, from, to, get(address));
    } else if (isBulk(to - from)) {
      MemorySegment.copy(ALL, address, frame.view(target), from * bytes, (to - from) * bytes);
    } else {
      readStrided(address - from * stride, stride, frame.array(target), from, to);
    }
  }

  private void readStrided(long origin, long stride, Object array, int from, int to) {
    if (array instanceof float[] floats) {
      for (int i = from; i < to; i++) {
        floats[i] = ALL.get(JAVA_FLOAT_UNALIGNED, origin + i * stride);
      }
    } else if (array instanceof int[] ints) {
      for (int i = from; i < to; i++) {
        ints[i] = (int) get(origin + i * stride);
      }
    } else if (array instanceof double[] doubles) {
      for (int i = from; i < to; i++) {
        doubles[i] = ALL.get(JAVA_DOUBLE_UNALIGNED, origin + i * stride);
      }
    } else {
      for (int i = from; i < to; i++) {
        ((long[]) array)[i] = ALL.get(JAVA_LONG_UNALIGNED, origin + i * stride);
      }
    }
  }

  private void write(TileFrame frame, long address, TileRegister source, int from, int to) {
    long bytes = storage.bytes();
    long stride = index.step() * bytes;
    if (isBulk(to - from)) {
      MemorySegment.copy(frame.view(source), from * bytes, ALL, address, (to - from) * bytes);
    } else {
      for (int i = from; i < to; i++) {
        set(address + (i - from) * stride, frame.get(source, i));
      }
    }
  }
}
