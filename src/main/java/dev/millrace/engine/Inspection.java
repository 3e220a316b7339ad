package dev.millrace.engine;

import dev.millrace.compiler.diagnose.GraphDrawing;
import dev.millrace.compiler.plan.Plan;
import dev.millrace.compiler.plan.PlanText;
import dev.millrace.compiler.shard.ShardUnrolling;
import dev.millrace.compiler.step.StepLoop;
import dev.millrace.frontend.ParsedProgram;
import dev.millrace.frontend.Program;
import dev.millrace.frontend.ProgramReader;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.text.HloPrinter;
import dev.millrace.status.ModuleGraph;
import dev.millrace.tensor.Signature;
import java.util.Optional;

/** A look into a module, as it was written or as the compiler has left it. */
public final class Inspection {
  private final Signature signature;
  private final HloModule module;
  private final Optional<Plan> plan;

  Inspection(Signature signature, HloModule module, Optional<Plan> plan) {
    this.signature = signature;
    this.module = plan.map(Plan::module).map(StepLoop::withoutBoundaries).orElse(module);
    this.plan = plan;
  }

  /** Reads and verifies a program, and compiles nothing. */
  public static Inspection of(Program program, Limits limits) {
    ParsedProgram parsed =
        ProgramReader.parse(program, limits.parseOptions()).map(ShardUnrolling::apply);
    return new Inspection(parsed.signature(), parsed.module(), Optional.empty());
  }

  public String name() {
    return module.name();
  }

  public Signature signature() {
    return signature;
  }

  public int replicaCount() {
    return module.replicaCount();
  }

  public int partitionCount() {
    return module.partitionCount();
  }

  /** As HLO text, whatever form the program came in. */
  public String hlo() {
    return HloPrinter.print(module);
  }

  /** Its kernels and buffers as text, if it has been compiled for a back end. */
  public Optional<String> plan() {
    return plan.map(PlanText::of);
  }

  public ModuleGraph graph() {
    return new GraphDrawing(module, plan).graph();
  }

  /** The graph for Graphviz. */
  public String dot() {
    return new GraphDrawing(module, plan).toDot();
  }
}
