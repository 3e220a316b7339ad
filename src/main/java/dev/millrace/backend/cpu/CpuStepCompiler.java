package dev.millrace.backend.cpu;

import dev.millrace.backend.cpu.task.CpuKernel;
import dev.millrace.compiler.plan.Location;
import dev.millrace.compiler.plan.Slot;
import dev.millrace.compiler.plan.Step;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** Turns device-only steps into actions. */
final class CpuStepCompiler {
  private final KernelLibrary library;

  CpuStepCompiler(KernelLibrary library) {
    this.library = library;
  }

  CpuStep compile(List<Step> steps) {
    return new CpuStep.Sequence(steps.stream().map(this::compile).toList());
  }

  private CpuStep compile(Step step) {
    if (step instanceof Step.Repeat || step instanceof Step.While) {
      List<Integer> allocations = slots(step).map(Slot::allocation).distinct().toList();
      Optional<CpuKernel> whole = library.kernel(step, allocations);
      if (whole.isPresent()) {
        return new CpuStep.Launch(
            whole.get(), allocations.stream().map(number -> new Slot(number, 0, 0)).toList());
      }
    }
    return dispatched(step);
  }

  /** The slots that a step and those nested in it name. */
  private static Stream<Slot> slots(Step step) {
    Stream<? extends Location> own =
        switch (step) {
          case Step.Launch launch -> launch.operands().stream();
          case Step.Copy copy -> Stream.of(copy.from(), copy.to());
          case Step.While loop -> Stream.of(loop.predicate());
          case Step.Conditional conditional -> Stream.of(conditional.selector());
          default -> Stream.empty();
        };
    Stream<Slot> nested =
        step.blocks().stream().flatMap(List::stream).flatMap(CpuStepCompiler::slots);
    return Stream.concat(own.map(Slot.class::cast), nested);
  }

  private CpuStep dispatched(Step step) {
    return switch (step) {
      case Step.Launch launch ->
          new CpuStep.Launch(library.kernel(launch.operation()), launch.operands());
      case Step.Copy copy -> {
        Slot from = (Slot) copy.from();
        yield new CpuStep.Launch(CopyKernel.of(from.bytes()), List.of(from, (Slot) copy.to()));
      }
      case Step.Repeat repeat -> new CpuStep.Repeat(repeat.count(), compile(repeat.body()));
      case Step.While loop ->
          new CpuStep.While(
              compile(loop.condition()), (Slot) loop.predicate(), compile(loop.body()));
      case Step.Conditional conditional ->
          new CpuStep.Conditional(
              (Slot) conditional.selector(),
              conditional.branches().stream().map(this::compile).toList());
      case Step.Evaluate _, Step.Infeed _, Step.Outfeed _, Step.Collective _ ->
          throw new IllegalArgumentException("a region cannot hold " + step);
    };
  }
}
