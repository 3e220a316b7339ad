package dev.millrace.backend.cpu.task;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * All that one thread keeps for the kernels that it runs. It grows to fit them, and a warm run then
 * allocates nothing.
 */
public final class Scratch {
  private final GrowingBlock memory = new GrowingBlock();
  private final Map<Class<?>, Object> onHeap = new HashMap<>();
  private long address;
  private @Nullable Inner inner;

  /** What a kernel needs when it runs inside another. */
  private record Inner(Operands operands, GrowingBlock workspace, Scratch scratch) {}

  Scratch() {}

  /** The start of the running phase's {@code scratchBytes}, whose contents are undefined. */
  public long address() {
    return address;
  }

  /** This thread's one object of a class, for kernels that compute in Java arrays. */
  public <T> T onHeap(Class<T> type, Supplier<T> maker) {
    Object kept = onHeap.get(type);
    if (kept == null) {
      kept = maker.get();
      onHeap.put(type, kept);
    }
    return type.cast(kept);
  }

  /** The table to fill for {@link #runInner}, with room for so many operands. */
  public Operands innerOperands(Operands outer, int count) {
    Operands operands = inner().operands();
    operands.reserve(count);
    operands.set(Operands.CANCEL_FLAG, outer.address(Operands.CANCEL_FLAG));
    return operands;
  }

  /** Runs a whole kernel on this thread, as a part of the phase that is running. */
  public void runInner(CpuKernel kernel) {
    Inner own = inner();
    own.operands().set(Operands.WORKSPACE, own.workspace().reserve(kernel.workspaceBytes()));
    List<Phase> phases = kernel.phases();
    for (int p = 0; p < phases.size() && !own.operands().isCancelled(); p++) {
      own.scratch().run(phases.get(p), own.operands(), 0, phases.get(p).units());
    }
  }

  void run(Phase phase, Operands operands, long from, long to) {
    address = memory.reserve(phase.scratchBytes());
    phase.task().run(operands, from, to, this);
  }

  private Inner inner() {
    if (inner == null) {
      inner = new Inner(new Operands(), new GrowingBlock(), new Scratch());
    }
    return inner;
  }
}
