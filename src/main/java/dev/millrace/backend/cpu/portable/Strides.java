package dev.millrace.backend.cpu.portable;

import static dev.millrace.backend.cpu.task.RawMemory.ALL;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.millrace.compiler.kernel.Storage;

/** Moves elements one by one between an operand and the lanes of a register. */
final class Strides {
  private Strides() {}

  static void widen(Storage storage, long from, long step, long lanes, int count) {
    switch (storage) {
      case S8, U8 -> {
        int mask = storage == Storage.U8 ? 0xFF : -1;
        for (int i = 0; i < count; i++) {
          ALL.set(JAVA_INT_UNALIGNED, lanes + 4L * i, ALL.get(JAVA_BYTE, from + i * step) & mask);
        }
      }
      case S16, U16 -> {
        int mask = storage == Storage.U16 ? 0xFFFF : -1;
        for (int i = 0; i < count; i++) {
          ALL.set(
              JAVA_INT_UNALIGNED,
              lanes + 4L * i,
              ALL.get(JAVA_SHORT_UNALIGNED, from + i * step) & mask);
        }
      }
      case I32, F32 -> words(from, step, lanes, Integer.BYTES, count);
      case I64, F64 -> longs(from, step, lanes, Long.BYTES, count);
    }
  }

  static void narrow(Storage storage, long lanes, long laneStep, long to, long step, int count) {
    switch (storage) {
      case S8, U8 -> {
        for (int i = 0; i < count; i++) {
          ALL.set(
              JAVA_BYTE, to + i * step, (byte) ALL.get(JAVA_INT_UNALIGNED, lanes + i * laneStep));
        }
      }

      case S16, U16 -> {
        for (int i = 0; i < count; i++) {
          ALL.set(
              JAVA_SHORT_UNALIGNED,
              to + i * step,
              (short) ALL.get(JAVA_INT_UNALIGNED, lanes + i * laneStep));
        }
      }
      case I32, F32 -> words(lanes, laneStep, to, step, count);
      case I64, F64 -> longs(lanes, laneStep, to, step, count);
    }
  }

  private static void words(long from, long fromStep, long to, long toStep, int count) {
    for (int i = 0; i < count; i++) {
      ALL.set(
          JAVA_INT_UNALIGNED, to + i * toStep, ALL.get(JAVA_INT_UNALIGNED, from + i * fromStep));
    }
  }

  private static void longs(long from, long fromStep, long to, long toStep, int count) {
    for (int i = 0; i < count; i++) {
      ALL.set(
          JAVA_LONG_UNALIGNED, to + i * toStep, ALL.get(JAVA_LONG_UNALIGNED, from + i * fromStep));
    }
  }
}
