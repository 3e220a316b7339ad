package dev.millrace.backend.cpu.portable;

import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.device.host.RawMemory;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Hands out one kernel's registers. It reuses the latest first, which is still in cache. */
final class Registers {
  /** A vector loop runs on to the end of this many lanes. */
  static final int VECTOR_LANES = 16;

  /** A load waits for a recent store whose address has the same last 12 bits. */
  private static final int SKEW_BYTES = 1536;

  /** What a register is. */
  enum Use {
    LANES,
    /** One vector of equal lanes. */
    UNIFORM,
    /** Only the address of an operand's elements. */
    VIEW,
    ARRAY
  }

  private record Kind(ValueType type, Use use) {}

  private final int lanes;
  private final Map<Kind, Deque<TileRegister>> free = new HashMap<>();
  private final List<Kind> kinds = new ArrayList<>();

  /** For tiles of up to so many lanes. */
  Registers(int lanes) {
    this.lanes = lanes;
  }

  TileRegister take(ValueType type, Use use) {
    TileRegister reused = free(new Kind(type, use)).poll();
    return reused != null ? reused : fresh(type, use);
  }

  /** A register that no step has used so far. */
  TileRegister fresh(ValueType type, Use use) {
    kinds.add(new Kind(type, use));
    return new TileRegister(type, kinds.size() - 1, use == Use.UNIFORM, use == Use.ARRAY);
  }

  void release(TileRegister register) {
    free(kinds.get(register.number())).push(register);
  }

  /** Where each register starts, and then where the last ends. */
  long[] layout() {
    long[] offsets = new long[kinds.size() + 1];
    for (int i = 0; i < kinds.size(); i++) {
      Kind kind = kinds.get(i);
      long count = VECTOR_LANES + (kind.use() == Use.LANES ? lanes : 0L);
      offsets[i + 1] =
          offsets[i]
              + RawMemory.align(count * (kind.type().isWide() ? 8 : 4))
              + (kind.use() == Use.LANES ? SKEW_BYTES : 0);
    }
    return offsets;
  }

  private Deque<TileRegister> free(Kind kind) {
    return free.computeIfAbsent(kind, _ -> new ArrayDeque<>());
  }
}
