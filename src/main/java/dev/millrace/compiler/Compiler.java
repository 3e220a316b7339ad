package dev.millrace.compiler;

import dev.millrace.compiler.fuse.LoopMerging;
import dev.millrace.compiler.fuse.Pipelining;
import dev.millrace.compiler.fuse.RowGrouping;
import dev.millrace.compiler.lower.Lowering;
import dev.millrace.compiler.memory.BufferAssignment;
import dev.millrace.compiler.memory.DoubleBuffering;
import dev.millrace.compiler.memory.TaskScheduler;
import dev.millrace.compiler.pass.Passes;
import dev.millrace.compiler.plan.Plan;
import dev.millrace.compiler.plan.Target;
import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.TaskProgram;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.analysis.FlopCount;
import dev.millrace.status.PlacementReport;

/** The compiler's stages, in order. */
public final class Compiler {
  private Compiler() {}

  /**
   * Compiles a verified module.
   *
   * @param optimize false runs only the passes that lowering needs, and joins no loops
   */
  public static Plan compile(HloModule module, Target target, boolean optimize) {
    HloModule rewritten = Passes.run(module, optimize);
    TaskProgram program = Lowering.lower(rewritten, target);
    Block entry = program.entry();
    if (optimize) {
      entry = LoopMerging.apply(entry);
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

  /** The arithmetic operations of one run. A loop of unknown length counts as one step. */
  public static long estimateFlops(HloModule module) {
    return FlopCount.of(module);
  }
}
