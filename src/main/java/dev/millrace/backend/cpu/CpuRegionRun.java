package dev.millrace.backend.cpu;

import dev.millrace.backend.cpu.task.CpuKernel;
import dev.millrace.backend.cpu.task.Launcher;
import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.compiler.plan.Slot;
import dev.millrace.device.Arguments;
import java.util.List;
import java.util.function.BooleanSupplier;

/** One run of a region: its memory, and the launcher that it has borrowed. */
final class CpuRegionRun {
  private final Launcher launcher;
  private final Arguments arguments;
  private final BooleanSupplier cancelled;

  CpuRegionRun(Launcher launcher, Arguments arguments) {
    this.launcher = launcher;
    this.arguments = arguments;
    this.cancelled = arguments.cancel()::isRaised;
  }

  long address(Slot slot) {
    return arguments.address(slot.allocation()) + slot.offset();
  }

  boolean isCancelled() {
    return cancelled.getAsBoolean();
  }

  void launch(CpuKernel kernel, List<Slot> slots) {
    Operands operands = launcher.operands();
    operands.reserve(slots.size());
    operands.set(Operands.CANCEL_FLAG, arguments.cancel().address());
    operands.set(Operands.WORKSPACE, arguments.workspace().address());
    for (int i = 0; i < slots.size(); i++) {
      operands.set(i, address(slots.get(i)));
    }
    launcher.launch(kernel, cancelled);
  }
}
