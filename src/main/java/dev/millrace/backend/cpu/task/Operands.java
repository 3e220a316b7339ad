package dev.millrace.backend.cpu.task;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.millrace.device.host.RawMemory;
import java.lang.foreign.Arena;
import java.lang.invoke.VarHandle;

/**
 * The addresses of one launch. They lie in a native table, so that machine code reads them as they
 * are: operand i at word i, and the workspace at word {@link #WORKSPACE}.
 */
public final class Operands {
  public static final int WORKSPACE = -1;

  /** The address of an {@code int} that is not 0 once the run is cancelled. */
  public static final int CANCEL_FLAG = -2;

  private static final VarHandle FLAG = JAVA_INT.varHandle();
  private static final long NEVER_CANCELLED = Arena.global().allocate(JAVA_INT).address();

  private final GrowingBlock block = new GrowingBlock();
  private long table;

  Operands() {
    reserve(0);
  }

  public long address(int operand) {
    return RawMemory.ALL.get(JAVA_LONG, table + (long) Long.BYTES * operand);
  }

  public long workspace() {
    return address(WORKSPACE);
  }

  /** Whether a unit that may take long should stop, and leave its results undefined. */
  public boolean isCancelled() {
    return (int) FLAG.getOpaque(RawMemory.ALL, address(CANCEL_FLAG)) != 0;
  }

  /** The address of word 0. */
  public long table() {
    return table;
  }

  /** Makes room for so many operands, and forgets those that were set. */
  public void reserve(int count) {
    table = block.reserve(Long.BYTES * ((long) count - CANCEL_FLAG)) - Long.BYTES * CANCEL_FLAG;
    set(CANCEL_FLAG, NEVER_CANCELLED);
  }

  public void set(int operand, long address) {
    RawMemory.ALL.set(JAVA_LONG, table + (long) Long.BYTES * operand, address);
  }
}
