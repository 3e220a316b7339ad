package dev.millrace.engine;

import dev.millrace.backend.reference.EvaluatorRunner;
import dev.millrace.compiler.Compiler;
import dev.millrace.compiler.dynamic.StaticModule;
import dev.millrace.compiler.plan.Plan;
import dev.millrace.compiler.plan.Step;
import dev.millrace.compiler.step.StepLoop;
import dev.millrace.frontend.ParsedProgram;
import dev.millrace.frontend.Program;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.runtime.Backend;
import dev.millrace.runtime.DynamicSizeRunner;
import dev.millrace.runtime.ModuleRunner;
import dev.millrace.runtime.PreparedValues;
import dev.millrace.status.PlacementReport;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.Signature;
import dev.millrace.tensor.format.RawFormat;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A module compiled for one platform. Any number of executions may use it at once. It still runs
 * after it has left the cache, but then loads its code and constants anew each time.
 *
 * <p>One whose signature has symbolic sizes has no code of its own. Each run takes the executable
 * for its sizes from {@link #specialize}.
 */
public final class Executable {
  private static final long BYTES_PER_INSTRUCTION = 1024;

  private final String id;
  private final CompileKey source;
  private final HloModule module;
  private final Signature signature;
  private final List<Instruction> collectives;
  private final Optional<StaticModule> staticForm;
  private final Optional<PreparedValues> constants;
  private final Optional<WeightedPlans> plans;
  private final Optional<ModuleRunner> evaluator;
  private final long footprintBytes;
  private final Optional<Specializations> specializations;

  private final StepLoop.Search stepLoop;
  private final Object compiling = new Object();
  private volatile @Nullable Executable resuming;
  private volatile boolean retired;

  Executable(String id, CompileKey source, ParsedProgram program, Compilations compilations) {
    this(id, source, program, compilations, Optional.empty(), Optional.empty());
  }

  Executable(
      String id, CompileKey source, Specializations specializations, Compilations compilations) {
    this(
        id,
        source,
        ParsedProgram.of(
            specializations.specializer().signature(), specializations.specializer().example()),
        compilations,
        Optional.of(specializations),
        Optional.empty());
  }

  Executable(Executable original, ParsedProgram variant, Compilations compilations) {
    this(
        original.id,
        original.source,
        variant,
        compilations,
        Optional.empty(),
        Optional.of(original));
  }

  /** Runs the passes. The rest waits for the first run, or for {@link #withCode}. */
  private Executable(
      String id,
      CompileKey source,
      ParsedProgram program,
      Compilations compilations,
      Optional<Specializations> specializations,
      Optional<Executable> original) {
    Optional<Backend> backend =
        compilations.backend(source.platform()).filter(_ -> specializations.isEmpty());
    this.id = id;
    this.source = source;
    this.specializations = specializations;
    module = program.module();
    signature = program.signature();
    collectives = module.instructions(Executable::meetsOthers).toList();
    stepLoop =
        source
            .feedLoop()
            .map(it -> StepLoop.inFeedLoop(module, it.state(), it.steps() == Invocation.ENDLESS))
            .orElseGet(() -> StepLoop.in(module));
    staticForm = backend.isPresent() ? StaticModule.of(module) : Optional.empty();
    constants =
        original
            .flatMap(Executable::constantsForVariants)
            .or(() -> backend.map(PreparedValues::ofConstants));
    plans =
        backend.map(
            it ->
                new WeightedPlans(
                    it,
                    lowered(staticForm),
                    source.runHloPasses(),
                    constants.orElseThrow(),
                    compilations));
    evaluator =
        backend.isEmpty() ? Optional.of(new EvaluatorRunner(withBoundaries())) : Optional.empty();
    // A variant has its program, and most of its constants, from its original.
    Set<Literal> counted = Collections.newSetFromMap(new IdentityHashMap<>());
    original.ifPresent(it -> constants(it.module).forEach(counted::add));
    footprintBytes =
        (original.isPresent() ? 0 : source.program().size())
            + footprint(module, counted)
            + plans.map(it -> footprint(it.rewritten(), counted)).orElse(0L);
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

  /** The executable for arguments of these shapes, which is this one unless it is symbolic. */
  public Executable specialize(List<Shape> arguments) {
    return specialize(arguments, Optional.empty(), Map.of(), () -> false);
  }

  /** The same for values of its variables, such as {@code b}. With none, they are small. */
  public Executable specialize(Map<String, Long> dimensions) {
    return specializations.isPresent()
            && dimensions.isEmpty()
            && !module.entry().parameters().isEmpty()
        ? specializations.get().of(this, module.signature().parameters(), () -> false)
        : specialize(List.of(), Optional.empty(), dimensions, () -> false);
  }

  /** The module as it was written. Symbolic sizes have small values in it. */
  HloModule module() {
    return module;
  }

  /** The module as it was written. */
  public Inspection original() {
    return new Inspection(signature, module, Optional.empty());
  }

  /** The module after the passes. The reference platform runs none. */
  public Inspection optimized() {
    return new Inspection(signature, module, plan());
  }

  /** Absent on the reference platform. */
  Optional<Plan> plan() {
    return plans.map(it -> it.unbound().plan());
  }

  /** Absent on the reference platform. */
  public Optional<PlacementReport> placement() {
    return plan().map(Plan::placement);
  }

  /** The kernels in its plan. One in a loop counts once. */
  public long kernelCount() {
    return plan().stream()
        .flatMap(it -> it.allSteps().stream())
        .filter(Step.Launch.class::isInstance)
        .count();
  }

  /** An estimate for one run of one replica. */
  public double flops() {
    return specializations.isPresent()
        ? 0
        : (double) Compiler.estimateFlops(plans.map(WeightedPlans::rewritten).orElse(module));
  }

  /** The device memory that one replica needs, arguments and results included. */
  public long peakBytes() {
    return specializations.isPresent() ? 0 : runner(false).peakBytes();
  }

  @Override
  public String toString() {
    return module.name() + " (" + id + " on " + platform() + ")";
  }

  CompileKey source() {
    return source;
  }

  /** There may be no arguments, and then all sizes come from the rest. */
  Executable specialize(
      List<Shape> arguments,
      Optional<Shape> infeed,
      Map<String, Long> dimensions,
      BooleanSupplier abandoned) {
    if (specializations.isPresent()) {
      List<Shape> shapes = specializations.get().specializer().solve(arguments, infeed, dimensions);
      return specializations.get().of(this, shapes, abandoned);
    }
    signature.checkDimensions(dimensions);
    return this;
  }

  /** Its own plan, or a new one for another back end. */
  Plan planFor(Backend backend) {
    return plans
        .filter(_ -> backend.name().equals(platform()))
        .map(it -> it.unbound().plan())
        .orElseGet(
            () ->
                Compiler.compile(
                    lowered(StaticModule.of(module)), backend.target(), source.runHloPasses()));
  }

  StepLoop.Search stepLoop() {
    return stepLoop;
  }

  /** The variant whose loop starts from a saved state. It is compiled when it is first needed. */
  Executable resuming(Executables executables) {
    synchronized (compiling) {
      Executable variant = resuming;
      if (variant == null) {
        variant = executables.variant(this, stepLoop.found().orElseThrow().resuming());
        resuming = variant;
      }
      if (retired) {
        variant.retire();
      }
      return variant;
    }
  }

  List<Instruction> collectives() {
    return collectives;
  }

  /** Generates now the code for runs without weights. The caller is within the limits. */
  Executable withCode() {
    plans.ifPresent(WeightedPlans::compileUnbound);
    return this;
  }

  ModuleRunner runner(boolean profiled) {
    if (evaluator.isPresent()) {
      return evaluator.get();
    }
    WeightedPlans.Runners runners = weightedPlans().unbound();
    return withSizes(profiled ? runners.profiled() : runners.usual());
  }

  boolean takesPreparedWeights() {
    return plans.isPresent() && staticForm.isEmpty();
  }

  WeightedPlans weightedPlans() {
    return plans.orElseThrow();
  }

  /** About how much memory it holds while it is cached. */
  long footprintBytes() {
    return footprintBytes;
  }

  void trim() {
    plans.ifPresent(WeightedPlans::trim);
    specializations.ifPresent(Specializations::trim);
    Optional.ofNullable(resuming).ifPresent(Executable::trim);
  }

  /** Whether it has left the cache. */
  boolean isRetired() {
    return retired;
  }

  void retire() {
    retired = true;
    plans.ifPresent(WeightedPlans::retire);
    specializations.ifPresent(Specializations::retire);
    Optional.ofNullable(resuming).ifPresent(Executable::retire);
  }

  private HloModule withBoundaries() {
    return stepLoop.found().map(StepLoop::marked).orElse(module);
  }

  private HloModule lowered(Optional<StaticModule> form) {
    return form.map(StaticModule::module).orElseGet(this::withBoundaries);
  }

  private Optional<PreparedValues> constantsForVariants() {
    return constants.or(() -> specializations.flatMap(Specializations::constants));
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

  private static long footprint(HloModule module, Set<Literal> counted) {
    long count = module.computations().stream().mapToLong(it -> it.instructions().size()).sum();
    return count * BYTES_PER_INSTRUCTION
        + constants(module)
            .filter(counted::add)
            .mapToLong(it -> RawFormat.byteSize(it.shape()))
            .sum();
  }

  private static Stream<Literal> constants(HloModule module) {
    return module
        .instructions(Opcode.CONSTANT::equals)
        .map(constant -> constant.attributes(Attributes.Constant.class).value());
  }
}
