package dev.millrace.compiler.lower;

import dev.millrace.compiler.fft.FftKernels;
import dev.millrace.compiler.fft.FftSite;
import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.scalar.Element;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Instruction;
import dev.millrace.tensor.ArrayLiteral;
import java.util.List;
import java.util.function.BiConsumer;

/** Gives {@link FftKernels} a scope to emit into, and the operand with what is fused into it. */
record FftLowering(Scope scope, Instruction fft) implements FftSite {
  TaskBuffer lower() {
    return FftKernels.emit(this, fft);
  }

  @Override
  public void loop(List<Long> extents, BiConsumer<LoopBody, List<Index>> body) {
    KernelBuilder kernel = new KernelBuilder(scope, fft);
    body.accept(new FlatAccess(kernel, fft.operand(0)), Index.axes(extents));
    scope.emit(kernel.loop(extents));
  }

  @Override
  public TaskBuffer constant(ArrayLiteral value) {
    return scope.constant(value);
  }

  private record FlatAccess(KernelBuilder kernel, Instruction input) implements LoopBody {
    @Override
    public BodyBuilder builder() {
      return kernel.body();
    }

    @Override
    public Element operand(Index flat) {
      return kernel.read(input, flat.unflatten(input.arrayShape().dimensions()));
    }

    @Override
    public Element load(TaskBuffer buffer, Index flat) {
      return kernel.load(buffer, buffer.shape(), flat.unflatten(buffer.shape().dimensions()));
    }

    @Override
    public void store(TaskBuffer buffer, Index flat, Element element) {
      kernel.store(buffer, flat.unflatten(buffer.shape().dimensions()), element);
    }
  }
}
