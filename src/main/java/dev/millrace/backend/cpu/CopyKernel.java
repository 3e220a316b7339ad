package dev.millrace.backend.cpu;

import dev.millrace.backend.cpu.task.CpuKernel;
import dev.millrace.backend.cpu.task.Phase;
import dev.millrace.device.host.RawMemory;
import java.lang.foreign.MemorySegment;

/** Copies operand 0 to operand 1. */
final class CopyKernel {
  private static final long UNIT_BYTES = 4096;
  private static final double BYTES_PER_NANO = 10;

  private CopyKernel() {}

  static CpuKernel of(long bytes) {
    return CpuKernel.of(
        new Phase(
            Math.max(1, Math.ceilDiv(bytes, UNIT_BYTES)),
            bytes / BYTES_PER_NANO,
            0,
            (operands, from, to, _) -> {
              long start = from * UNIT_BYTES;
              MemorySegment.copy(
                  RawMemory.ALL,
                  operands.address(0) + start,
                  RawMemory.ALL,
                  operands.address(1) + start,
                  Math.min(bytes, to * UNIT_BYTES) - start);
            }));
  }
}
