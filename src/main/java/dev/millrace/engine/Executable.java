package dev.millrace.engine;

import dev.millrace.backend.reference.EvaluatorRunner;
import dev.millrace.compiler.Compiler;
import dev.millrace.compiler.dynamic.StaticModule;
import dev.millrace.compiler.plan.Plan;
import dev.millrace.compiler.plan.Step;
import dev.millrace.frontend.Program;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.runtime.Backend;
import dev.millrace.runtime.DynamicSizeRunner;
import dev.millrace.runtime.ModuleRunner;
import dev.millrace.runtime.PlanRunner;
import dev.millrace.status.PlacementReport;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Signature;
import java.util.List;
import java.util.Optional;

/**
 * A module compiled for one platform. Any number of executions may use it at once. It still runs
 * after it has left the cache, but then loads its code and constants anew each time.
 */
public final class Executable {
  private static final long BYTES_PER_INSTRUCTION = 1024;

  private final String id;
  private final CompileKey source;
  private final HloModule module;
  private final Signature signature;
  private final List<Instruction> collectives;
  private final Optional<StaticModule> staticForm;
  private final Optional<Plan> plan;
  private final ModuleRunner runner;
  private final ModuleRunner profiledRunner;
  private final long footprintBytes;
  private volatile boolean retired;

  Executable(String id, CompileKey source, HloModule module, Optional<Backend> backend) {
    this.id = id;
    this.source = source;
    this.module = module;
    signature = module.signature();
    collectives = module.instructions(Executable::meetsOthers).toList();
    staticForm = backend.isPresent() ? StaticModule.of(module) : Optional.empty();
    plan = backend.map(it -> lower(staticForm, it));
    if (backend.isPresent()) {
      runner = withSizes(PlanRunner.generate(backend.get(), plan.orElseThrow()));
      profiledRunner = withSizes(PlanRunner.kernelByKernel(backend.get(), plan.orElseThrow()));
    } else {
      runner = new EvaluatorRunner(module);
      profiledRunner = runner;
    }
    footprintBytes =
        source.program().size()
            + footprint(module)
            + plan.map(p -> footprint(p.module())).orElse(0L);
  }

  /** A hash of the program and the options. */
  public String id() {
    return id;
  }

  public String platform() {
    return source.platform();
  }

  /** Its options, with the platform filled in. */
  public CompileOptions options() {
    return source.options();
  }

  /** The program as it was given. */
  public Program program() {
    return source.program();
  }

  /** The text as it was given; empty if the program is binary. */
  public String text() {
    return program().text();
  }

  public Signature signature() {
    return signature;
  }

  /** The module as it was written. */
  public HloModule module() {
    return module;
  }

  /** The module after the passes. The reference platform runs none. */
  public HloModule optimizedModule() {
    return plan.map(Plan::module).orElse(module);
  }

  /** Absent on the reference platform. */
  public Optional<Plan> plan() {
    return plan;
  }

  /** Absent on the reference platform. */
  public Optional<PlacementReport> placement() {
    return plan.map(Plan::placement);
  }

  /** The kernels in its plan. One in a loop counts once. */
  public long kernelCount() {
    return plan.stream()
        .flatMap(it -> it.allSteps().stream())
        .filter(Step.Launch.class::isInstance)
        .count();
  }

  /** An estimate for one run of one replica. */
  public double flops() {
    return (double) Compiler.estimateFlops(optimizedModule());
  }

  /** The device memory that one replica needs, arguments and results included. */
  public long peakBytes() {
    return runner.peakBytes();
  }

  @Override
  public String toString() {
    return module.name() + " (" + id + " on " + platform() + ")";
  }

  CompileKey source() {
    return source;
  }

  /** Its own plan, or a new one for another back end. */
  Plan planFor(Backend backend) {
    return backend.name().equals(platform())
        ? plan.orElseThrow()
        : lower(StaticModule.of(module), backend);
  }

  List<Instruction> collectives() {
    return collectives;
  }

  ModuleRunner runner(boolean profiled) {
    return profiled ? profiledRunner : runner;
  }

  /** About how much memory it holds while it is cached. */
  long footprintBytes() {
    return footprintBytes;
  }

  void trim() {
    runner.trim();
    profiledRunner.trim();
  }

  /** Whether it has left the cache. */
  boolean isRetired() {
    return retired;
  }

  void retire() {
    retired = true;
    runner.retire();
    profiledRunner.retire();
  }

  private Plan lower(Optional<StaticModule> form, Backend backend) {
    HloModule lowered = form.map(StaticModule::module).orElse(module);
    return Compiler.compile(lowered, backend.target(), source.runHloPasses());
  }

  private ModuleRunner withSizes(ModuleRunner compiled) {
    return staticForm
        .<ModuleRunner>map(form -> new DynamicSizeRunner(form, compiled))
        .orElse(compiled);
  }

  private static boolean meetsOthers(Opcode opcode) {
    return switch (opcode) {
      case ALL_GATHER_DONE, ALL_REDUCE_DONE, COLLECTIVE_PERMUTE_DONE -> false;
      default -> opcode.group() == Opcode.Group.COLLECTIVE;
    };
  }

  private static long footprint(HloModule module) {
    long count = module.computations().stream().mapToLong(it -> it.instructions().size()).sum();
    return count * BYTES_PER_INSTRUCTION
        + module.instructions(Opcode.CONSTANT::equals).mapToLong(Executable::bytes).sum();
  }

  private static long bytes(Instruction instruction) {
    return instruction.shape().leaves().stream().mapToLong(ArrayShape::byteSize).sum();
  }
}
