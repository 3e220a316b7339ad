package dev.millrace.backend.cpu.portable;

import static dev.millrace.device.host.RawMemory.ADDRESS_BITS;
import static dev.millrace.device.host.RawMemory.ALL;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.millrace.compiler.kernel.Storage;
import java.lang.foreign.MemorySegment;

/** Moves a tile between an operand and a register, run by run. Both ends of a run are checked. */
record TileAccess(int operand, Storage storage, TileIndex index) {
  /** Shorter runs are not worth a call to copy them. */
  private static final int MIN_BULK_LANES = 16;

  /** Whether a register can stand for the operand's own memory, and need no copy. */
  boolean isInPlace() {
    return index.isDense() && storage.bytes() >= Integer.BYTES;
  }

  /** The address of a tile that {@link #isInPlace}. */
  long start(TileFrame frame, int lanes) {
    return runAddress(frame, index.first(frame), lanes);
  }

  /** Lanes whose index is outside {@code [0, limit)} get zeros. */
  TileStep loadTo(TileRegister target, long limit) {
    if (index.repeats()) {
      return (frame, lanes) -> {
        int done = Math.min(lanes, index.runLanes());
        loadRun(frame, index.first(frame), limit, target, 0, done);
        long start = frame.at(target);
        for (long bytes = target.bytes(); done < lanes; done *= 2) {
          MemorySegment.copy(
              ALL, start, ALL, start + done * bytes, Math.min(done, lanes - done) * bytes);
        }
      };
    }
    if (index.runLanes() == 1) {
      return (frame, lanes) -> gather(frame, limit, target, lanes);
    }
    return (frame, lanes) -> {
      long base = index.base(frame);
      long computed = index.computed(frame);
      for (int run = 0, from = 0; from < lanes; run++, from += index.runLanes()) {
        int to = Math.min(lanes, from + index.runLanes());
        loadRun(frame, base + index.offset(computed, run), limit, target, from, to);
      }
    };
  }

  TileStep storeFrom(TileRegister source) {
    return (frame, lanes) -> {
      long base = index.base(frame);
      long computed = index.computed(frame);
      for (int run = 0; run * index.runLanes() < lanes; run++) {
        int from = run * index.runLanes();
        int to = Math.min(lanes, from + index.runLanes());
        write(
            frame,
            runAddress(frame, base + index.offset(computed, run), to - from),
            source,
            from,
            to);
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

  private void gather(TileFrame frame, long limit, TileRegister target, int lanes) {
    long base = index.base(frame);
    long computed = index.computed(frame);
    if (storage.bytes() == Integer.BYTES && frame.holds(operand, limit, Integer.BYTES)) {
      long from = elementAddress(frame, 0);
      long to = frame.at(target) & ADDRESS_BITS;
      for (int lane = 0; lane < lanes; lane++) {
        long element = base + index.offset(computed, lane);
        boolean exists = Long.compareUnsigned(element, limit) < 0;
        int bits = exists ? ALL.get(JAVA_INT_UNALIGNED, (from + 4 * element) & ADDRESS_BITS) : 0;
        ALL.set(JAVA_INT_UNALIGNED, to + 4L * lane, bits);
      }
      return;
    }
    for (int lane = 0; lane < lanes; lane++) {
      long element = base + index.offset(computed, lane);
      boolean exists = Long.compareUnsigned(element, limit) < 0;
      frame.set(target, lane, exists ? get(elementAddress(frame, element)) : 0);
    }
  }

  /** In a run, the lanes that lie within the limit adjoin. */
  private void loadRun(
      TileFrame frame, long element, long limit, TileRegister target, int from, int to) {
    long step = index.step();
    long origin = element - from * step;
    long last = origin + (to - 1) * step;
    if (Math.min(element, last) >= 0 && Math.max(element, last) < limit) {
      read(frame, runAddress(frame, element, to - from), target, from, to);
      return;
    }
    if (Math.max(element, last) < 0 || Math.min(element, last) >= limit) {
      frame.fill(target, from, to, 0);
      return;
    }
    int first = from;
    int end = to;
    while (first < end && Long.compareUnsigned(origin + first * step, limit) >= 0) {
      frame.set(target, first++, 0);
    }
    while (first < end && Long.compareUnsigned(origin + (end - 1) * step, limit) >= 0) {
      frame.set(target, --end, 0);
    }
    if (first < end) {
      read(frame, runAddress(frame, origin + first * step, end - first), target, first, end);
    }
  }

  private void read(TileFrame frame, long address, TileRegister target, int from, int to) {
    long stride = index.step() * storage.bytes();
    long lanes = frame.at(target) + (long) from * target.bytes();
    if (stride == 0 && from + 1 < to) {
      frame.fill(target, from, to, get(address));
    } else if (isBulk(to - from)) {
      MemorySegment.copy(ALL, address, ALL, lanes, (to - from) * stride);
    } else {
      Strides.widen(storage, address, stride, lanes, to - from);
    }
  }

  private void write(TileFrame frame, long address, TileRegister source, int from, int to) {
    long stride = index.step() * storage.bytes();
    long laneStep = source.bytes() & source.mask();
    long lanes = frame.at(source) + from * laneStep;
    if (isBulk(to - from) && !source.isUniform()) {
      MemorySegment.copy(ALL, lanes, ALL, address, (to - from) * stride);
    } else {
      Strides.narrow(storage, lanes, laneStep, address, stride, to - from);
    }
  }
}
