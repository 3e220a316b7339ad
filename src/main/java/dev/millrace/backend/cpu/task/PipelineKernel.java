package dev.millrace.backend.cpu.task;

import dev.millrace.compiler.kernel.Operation;
import dev.millrace.compiler.kernel.Pipeline;
import dev.millrace.device.host.RawMemory;
import java.util.List;
import java.util.function.Function;

/** Runs each part of a pipeline on one thread, whose scratch holds the temporaries. */
public final class PipelineKernel implements Phase.Task {
  private final Pipeline pipeline;
  private final List<CpuKernel> kernels;

  /** Where each temporary starts, and then where the last ends. */
  private final long[] temporaries;

  private PipelineKernel(Pipeline pipeline, List<CpuKernel> kernels) {
    this.pipeline = pipeline;
    this.kernels = kernels;
    this.temporaries = new long[pipeline.temporaryBytes().size() + 1];
    for (int i = 1; i < temporaries.length; i++) {
      temporaries[i] = RawMemory.align(temporaries[i - 1] + pipeline.temporaryBytes().get(i - 1));
    }
  }

  /** The kernel, given a way to make that of a stage for one thread. */
  public static CpuKernel of(Pipeline pipeline, Function<Operation, CpuKernel> stageKernel) {
    List<CpuKernel> kernels =
        pipeline.stages().stream().map(stage -> stageKernel.apply(stage.operation())).toList();
    PipelineKernel task = new PipelineKernel(pipeline, kernels);
    return CpuKernel.of(
        new Phase(
            pipeline.parts(),
            kernels.stream().mapToDouble(CpuKernel::nanos).sum() * (double) pipeline.parts(),
            task.temporaries[task.temporaries.length - 1],
            task));
  }

  @Override
  public void run(Operands operands, long from, long to, Scratch scratch) {
    for (long part = from; part < to && !operands.isCancelled(); part++) {
      for (int s = 0; s < kernels.size(); s++) {
        List<Pipeline.Window> windows = pipeline.stages().get(s).operands();
        Operands own = scratch.innerOperands(operands, windows.size());
        for (int i = 0; i < windows.size(); i++) {
          int number = windows.get(i).operand();
          long base =
              number < pipeline.firstTemporary()
                  ? operands.address(number)
                  : scratch.address() + temporaries[number - pipeline.firstTemporary()];
          own.set(i, base + windows.get(i).offset().valueAt(part));
        }
        scratch.runInner(kernels.get(s));
      }
    }
  }
}
