package dev.millrace.backend.cuda.codegen;

import dev.millrace.compiler.kernel.Convolution;
import dev.millrace.compiler.kernel.ConvolutionChain;
import dev.millrace.compiler.kernel.FusedProduct;
import dev.millrace.compiler.kernel.Gemm;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Pipeline;
import dev.millrace.compiler.kernel.RowGroup;
import dev.millrace.compiler.kernel.Scatter;
import dev.millrace.compiler.kernel.Sort;
import dev.millrace.compiler.plan.Slot;
import dev.millrace.compiler.plan.Step;
import dev.millrace.compiler.plan.Target;
import dev.millrace.runtime.Region;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/** Chooses a kernel for each step, or one for each run of small steps. */
public final class Generator {
  /** What this generator asks of the compiler. */
  public static final Target TARGET =
      new Target(
          Set.of(
              ElementType.F16,
              ElementType.BF16,
              ElementType.F32,
              ElementType.F64,
              ElementType.C64,
              ElementType.C128),
          1 << 22,
          RowKernel.MAX_TEMPORARY_BYTES,
          ThreadTiling.BUSY_BLOCKS);

  private final ModuleSource module = new ModuleSource();

  /**
   * A generated program.
   *
   * @param source CUDA C, with nothing in it of the user's text; empty if no kernel is needed
   * @param regions the commands of each region
   */
  public record Output(String source, List<List<Command>> regions, long workspaceBytes) {}

  private Generator() {}

  public static Output generate(List<Region> regions) {
    Generator generator = new Generator();
    List<List<Command>> commands =
        regions.stream().map(region -> generator.commands(region.steps())).toList();
    return new Output(generator.module.text(), commands, generator.module.workspaceBytes());
  }

  private List<Command> commands(List<Step> steps) {
    Sequences sequences = new Sequences();
    List<Step> small = new ArrayList<>();
    Footprint gathered = Footprint.NONE;
    for (Step step : steps) {
      Footprint footprint = Footprint.of(step);
      if (!gathered.plus(footprint).fits()) {
        addSmall(sequences, small);
        gathered = Footprint.NONE;
      }
      if (footprint.fits()) {
        small.add(step);
        gathered = gathered.plus(footprint);
      } else {
        add(sequences, step);
      }
    }
    addSmall(sequences, small);
    return sequences.finish();
  }

  private void addSmall(Sequences sequences, List<Step> small) {
    if (small.size() == 1 && small.getFirst().blocks().isEmpty()) {
      add(sequences, small.getFirst());
    } else if (!small.isEmpty()) {
      sequences.add(List.of(BlockKernel.of(module, small)));
    }
    small.clear();
  }

  private void add(Sequences sequences, Step step) {
    module.releaseScratch();
    switch (step) {
      case Step.Launch launch ->
          calls(launch).forEach(call -> sequences.add(AddressTable.within(module, call)));
      case Step.Copy(var _, Slot from, Slot to) -> {
        if (from.bytes() > 0) {
          sequences.add(LoopKernels.of(module, LoopKernels.copy(from, to), List.of(from, to)));
        }
      }
      case Step.Repeat repeat -> addRepeat(sequences, repeat);
      case Step.While loop -> sequences.addControl(command(loop));
      case Step.Conditional(Slot selector, List<List<Step>> branches) ->
          sequences.addControl(
              new Command.Conditional(selector, branches.stream().map(this::commands).toList()));
      default -> throw new IllegalArgumentException("not a device-only step: " + step);
    }
  }

  private void addRepeat(Sequences sequences, Step.Repeat repeat) {
    Footprint trip = Footprint.of(repeat.body());
    if (!trip.fits()) {
      sequences.addRepeat(repeat.count(), commands(repeat.body()));
      return;
    }
    long slice = (long) (Footprint.MAX_STAGES / Math.max(1, trip.stages()));
    sequences.addRepeat(
        repeat.count() / slice, commands(List.of(new Step.Repeat(slice, repeat.body()))));
    if (repeat.count() % slice > 0) {
      Step rest = new Step.Repeat(repeat.count() % slice, repeat.body());
      sequences.add(List.of(BlockKernel.of(module, List.of(rest))));
    }
  }

  private Command command(Step.While loop) {
    if (Footprint.of(loop.condition()).plus(Footprint.of(loop.body())).fits()) {
      Slot unfinished = module.scratch(1);
      return new Command.While(
          List.of(BlockKernel.sliceOf(module, loop, unfinished)), unfinished, List.of());
    }
    return new Command.While(
        commands(loop.condition()), (Slot) loop.predicate(), commands(loop.body()));
  }

  private List<Command.Call> calls(Step.Launch launch) {
    List<Slot> slots = launch.operands();
    return switch (launch.operation()) {
      case Loop loop -> LoopKernels.of(module, loop, slots);
      case RowGroup group -> List.of(new RowKernel(group).launch(module, slots));
      case Scatter scatter -> new ScatterKernels(scatter).launch(module, slots);
      case Sort sort -> MergeSortKernels.of(module, sort, slots.get(0), slots.get(1));
      case Gemm gemm ->
          CublasForms.of(module, gemm, slots, CublasForms.scratch(module, slots.get(2).bytes()));
      case Pipeline _, FusedProduct _, ConvolutionChain _ ->
          throw new IllegalArgumentException("this target asks for no " + launch.kind());
      case Convolution convolution -> new Patches(convolution).launch(module, slots);
    };
  }
}
