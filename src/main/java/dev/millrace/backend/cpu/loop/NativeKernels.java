package dev.millrace.backend.cpu.loop;

import dev.millrace.backend.cpu.machine.FrameTooLargeException;
import dev.millrace.backend.cpu.machine.FunctionBuilder;
import dev.millrace.backend.cpu.select.Place;
import dev.millrace.backend.cpu.task.CpuKernel;
import dev.millrace.backend.cpu.task.Launcher;
import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.task.Phase;
import dev.millrace.backend.cpu.x86.CodeUnit;
import dev.millrace.compiler.kernel.ConvolutionChain;
import dev.millrace.compiler.kernel.FusedProduct;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Operation;
import dev.millrace.compiler.kernel.Pipeline;
import dev.millrace.compiler.kernel.ProductOperation;
import dev.millrace.compiler.kernel.RowGroup;
import dev.millrace.compiler.kernel.Scatter;
import dev.millrace.compiler.kernel.Sort;
import dev.millrace.compiler.plan.Step;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** Generates kernels into a unit of code. */
public final class NativeKernels {
  private record Request(Operation operation, int threads) {}

  private final CodeUnit unit;

  private final Map<Request, Optional<Shaped>> shapes = new HashMap<>();

  public NativeKernels(CodeUnit unit) {
    this.unit = unit;
  }

  /** The kernel of a loop, a row group or a scatter, unless its values overflow the stack. */
  public Optional<CpuKernel> of(Operation operation, int threads) {
    return shape(operation, threads).flatMap(shaped -> ifItFits(() -> kernel(shaped)));
  }

  /**
   * A loop and all that is nested in it as one kernel, if each step of it is too small for threads.
   * Its operands are the starts of the given allocations, which are all those that the steps use.
   */
  public Optional<CpuKernel> of(Step loop, List<Integer> allocations) {
    SerialSteps steps = new SerialSteps(operation -> shape(operation, 1), allocations);
    if (!steps.accepts(loop)) {
      return Optional.empty();
    }
    return ifItFits(
        () -> {
          Phase.Task function = function(call -> steps.emit(loop, call));
          return CpuKernel.of(new Phase(1, 0, steps.scratchBytes(), function));
        });
  }

  private Optional<Shaped> shape(Operation operation, int threads) {
    return shapes.computeIfAbsent(
        new Request(operation, threads),
        _ ->
            switch (operation) {
              case Loop loop -> Optional.of(Shaped.of(loop, unit.isa()));
              case RowGroup group -> Optional.of(Shaped.of(group, unit.isa()));
              case Scatter scatter -> Optional.of(Shaped.of(scatter, unit.isa(), threads));
              case ProductOperation _, FusedProduct _, ConvolutionChain _, Sort _, Pipeline _ ->
                  Optional.empty();
            });
  }

  private CpuKernel kernel(Shaped shaped) {
    List<Phase> phases = shaped.routines().stream().map(routine -> phase(shaped, routine)).toList();
    return new CpuKernel(phases, shaped.isPerThread() ? 0 : shaped.temporaries().bytes());
  }

  private Phase phase(Shaped shaped, ShapedWork routine) {
    boolean isDivided = routine.nanos() >= Launcher.MIN_SHARED_NANOS && routine.units() > 1;
    Phase.Task function =
        function(
            call -> {
              Supplier<Place> block =
                  shaped.isPerThread() ? call::scratch : () -> call.operand(Operands.WORKSPACE);
              routine.emit(
                  call.code(),
                  shaped.temporaries().places(call::operand, block),
                  isDivided ? call.range() : null);
            });
    long scratchBytes = shaped.isPerThread() ? shaped.temporaries().bytes() : 0;
    return new Phase(isDivided ? routine.units() : 1, routine.nanos(), scratchBytes, function);
  }

  private Phase.Task function(Consumer<Call> body) {
    return unit.function(
        assembler -> {
          FunctionBuilder code = new FunctionBuilder(assembler, Call.ARGUMENTS);
          body.accept(new Call(code));
          code.finish();
        });
  }

  private static Optional<CpuKernel> ifItFits(Supplier<CpuKernel> kernel) {
    try {
      return Optional.of(kernel.get());
    } catch (FrameTooLargeException e) {
      return Optional.empty();
    }
  }
}
