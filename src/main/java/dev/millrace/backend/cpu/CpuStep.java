package dev.millrace.backend.cpu;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import dev.millrace.backend.cpu.task.CpuKernel;
import dev.millrace.compiler.plan.Slot;
import dev.millrace.device.host.RawMemory;
import java.util.List;

/** Steps with their kernels chosen. Once a run is cancelled they start nothing more. */
sealed interface CpuStep {
  void run(CpuRegionRun execution);

  record Launch(CpuKernel kernel, List<Slot> operands) implements CpuStep {
    @Override
    public void run(CpuRegionRun execution) {
      execution.launch(kernel, operands);
    }
  }

  record Sequence(List<CpuStep> actions) implements CpuStep {
    @Override
    public void run(CpuRegionRun execution) {
      for (int i = 0; i < actions.size() && !execution.isCancelled(); i++) {
        actions.get(i).run(execution);
      }
    }
  }

  record Repeat(long count, CpuStep body) implements CpuStep {
    @Override
    public void run(CpuRegionRun execution) {
      for (long i = 0; i < count && !execution.isCancelled(); i++) {
        body.run(execution);
      }
    }
  }

  record While(CpuStep condition, Slot predicate, CpuStep body) implements CpuStep {
    @Override
    public void run(CpuRegionRun execution) {
      long address = execution.address(predicate);
      condition.run(execution);
      while (!execution.isCancelled() && RawMemory.ALL.get(JAVA_BYTE, address) != 0) {
        body.run(execution);
        condition.run(execution);
      }
    }
  }

  record Conditional(Slot selector, List<CpuStep> branches) implements CpuStep {
    @Override
    public void run(CpuRegionRun execution) {
      int selected = RawMemory.ALL.get(JAVA_INT_UNALIGNED, execution.address(selector));
      boolean inRange = selected >= 0 && selected < branches.size();
      (inRange ? branches.get(selected) : branches.getLast()).run(execution);
    }
  }
}
