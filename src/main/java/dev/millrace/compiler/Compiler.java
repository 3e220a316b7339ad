package dev.millrace.compiler;

import dev.millrace.compiler.fuse.ConvolutionChaining;
import dev.millrace.compiler.fuse.EpilogueFusion;
import dev.millrace.compiler.fuse.LoopMerging;
import dev.millrace.compiler.fuse.Pipelining;
import dev.millrace.compiler.fuse.RowGrouping;
import dev.millrace.compiler.lower.ByteSigns;
import dev.millrace.compiler.lower.ComplexProducts;
import dev.millrace.compiler.lower.Lowering;
import dev.millrace.compiler.memory.BufferAssignment;
import dev.millrace.compiler.memory.DoubleBuffering;
import dev.millrace.compiler.memory.TaskScheduler;
import dev.millrace.compiler.pass.Passes;
import dev.millrace.compiler.plan.Plan;
import dev.millrace.compiler.plan.Target;
import dev.millrace.compiler.prepare.PackingHoisting;
import dev.millrace.compiler.prepare.WeightSplit;
import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.TaskProgram;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.analysis.FlopCount;
import dev.millrace.status.PlacementReport;
import dev.millrace.tensor.ElementType;
import java.util.Map;

/** The compiler's stages, in order. */
public final class Compiler {
  private Compiler() {}

  /**
   * Compiles a verified module, all of whose parameters come with each run.
   *
   * @param optimize false runs only the passes that lowering needs, and joins no loops
   */
  public static Plan compile(HloModule module, Target target, boolean optimize) {
    return plan(rewrite(module, optimize), Map.of(), target, optimize);
  }

  /** The first half of {@link #compile}, which all the plans of a module share. */
  public static HloModule rewrite(HloModule module, boolean optimize) {
    return Passes.run(module, optimize);
  }

  /**
   * The second half. The plan ignores the arguments of parameters that are the same in every run.
   *
   * @param weights the number of the weight that each such parameter is
   */
  public static Plan plan(
      HloModule rewritten, Map<Integer, Integer> weights, Target target, boolean optimize) {
    HloModule lowered = optimize ? forProductKernels(rewritten, target) : rewritten;
    TaskProgram program =
        WeightSplit.apply(
            Lowering.lower(lowered, weights.keySet(), target, optimize), weights, optimize);
    Block entry = program.entry();
    if (optimize) {
      entry = PackingHoisting.apply(entry);
      entry = LoopMerging.apply(entry);
      entry = EpilogueFusion.apply(entry, target);
      entry = ConvolutionChaining.apply(entry, target);
      entry = RowGrouping.apply(entry, target);
      entry = Pipelining.apply(entry, target);
    }
    entry = TaskScheduler.schedule(entry);
    if (optimize) {
      entry = DoubleBuffering.apply(entry);
    }
    PlacementReport placement =
        new PlacementReport(
            Placements.clusters(entry), program.hostInputs(), Placements.copiesToHost(entry));
    return BufferAssignment.assign(rewritten, program.withEntry(entry), placement);
  }

  private static HloModule forProductKernels(HloModule module, Target target) {
    HloModule real =
        target.gemmTypes().contains(ElementType.C64) ? module : ComplexProducts.split(module);
    return target.tiles().filter(Target.Tiles::multipliesBytes).isPresent()
        ? ByteSigns.mix(real)
        : real;
  }

  /** The arithmetic operations of one run. A loop of unknown length counts as one step. */
  public static long estimateFlops(HloModule module) {
    return FlopCount.of(module);
  }
}
