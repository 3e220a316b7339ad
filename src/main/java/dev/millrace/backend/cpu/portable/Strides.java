package dev.millrace.backend.cpu.portable;

import static dev.millrace.device.host.RawMemory.ALL;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.millrace.compiler.kernel.Storage;
import dev.millrace.device.host.RawMemory;

/** Moves elements one by one between an operand and the lanes of a register. */
final class Strides {
  private Strides() {}

  /** From an operand to consecutive values of 4 or 8 bytes. */
  static void widen(Storage storage, long from, long step, long to, int count) {
    switch (storage) {
      case S8, U8 -> {
        int mask = storage == Storage.U8 ? 0xFF : -1;
        for (int i = 0; i < count; i++) {
          ALL.set(JAVA_INT_UNALIGNED, to + 4L * i, ALL.get(JAVA_BYTE, from + i * step) & mask);
        }
      }
      case S16, U16 -> {
        int mask = storage == Storage.U16 ? 0xFFFF : -1;
        for (int i = 0; i < count; i++) {
          ALL.set(
              JAVA_INT_UNALIGNED,
              to + 4L * i,
              ALL.get(JAVA_SHORT_UNALIGNED, from + i * step) & mask);
        }
      }
      case I32, F32, I64, F64 ->
          RawMemory.copyStrided(from, step, to, storage.bytes(), count, storage.bytes());
    }
  }

  /** From values of 4 or 8 bytes to an operand. */
  static void narrow(Storage storage, long from, long fromStep, long to, long step, int count) {
    switch (storage) {
      case S8, U8 -> {
        for (int i = 0; i < count; i++) {
          ALL.set(
              JAVA_BYTE, to + i * step, (byte) ALL.get(JAVA_INT_UNALIGNED, from + i * fromStep));
        }
      }
      case S16, U16 -> {
        for (int i = 0; i < count; i++) {
          ALL.set(
              JAVA_SHORT_UNALIGNED,
              to + i * step,
              (short) ALL.get(JAVA_INT_UNALIGNED, from + i * fromStep));
        }
      }
      case I32, F32, I64, F64 ->
          RawMemory.copyStrided(from, fromStep, to, step, count, storage.bytes());
    }
  }
}
