package dev.millrace.backend.cpu.portable;

import dev.millrace.compiler.kernel.ValueType;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.EnumMap;
import java.util.Map;

/** Hands out one kernel's registers. It reuses the latest first, which is still in cache. */
final class Registers {
  private final Map<ValueType, Deque<TileRegister>> free = new EnumMap<>(ValueType.class);
  private final int[] counts = new int[ValueType.values().length];

  TileRegister take(ValueType type) {
    TileRegister reused = free(type).poll();
    return reused != null ? reused : fresh(type);
  }

  /** A register that no step has used so far. */
  @SuppressWarnings("EnumOrdinal") // Indexes a table that never leaves the process.
  TileRegister fresh(ValueType type) {
    return new TileRegister(type, counts[type.ordinal()]++ * counts.length + type.ordinal());
  }

  void release(TileRegister register) {
    free(register.type()).push(register);
  }

  /** A bound on the numbers handed out. */
  int limit() {
    int most = 0;
    for (int count : counts) {
      most = Math.max(most, count);
    }
    return most * counts.length;
  }

  private Deque<TileRegister> free(ValueType type) {
    return free.computeIfAbsent(type, _ -> new ArrayDeque<>());
  }
}
