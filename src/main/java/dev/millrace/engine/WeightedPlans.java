package dev.millrace.engine;

import dev.millrace.compiler.Compiler;
import dev.millrace.compiler.plan.Plan;
import dev.millrace.hlo.HloModule;
import dev.millrace.runtime.Backend;
import dev.millrace.runtime.ModuleRunner;
import dev.millrace.runtime.PlanRunner;
import dev.millrace.runtime.PreparedValues;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * An executable's plans: one for each set of parameters that are weights, and one for when none is.
 * Each is compiled when it is first needed, and serves every version that binds those parameters.
 */
final class WeightedPlans {
  /** An owner who overrides weights may ask for any number. The least recently used goes first. */
  private static final int MAX_PLANS = 4;

  record Runners(Plan plan, PlanRunner usual, PlanRunner profiled) {
    ModuleRunner on(WeightSet weights, boolean profile) {
      return (profile ? profiled : usual).on(weights.prepared());
    }

    void trim() {
      usual.trim();
      profiled.trim();
    }

    void retire() {
      usual.retire();
      profiled.retire();
    }
  }

  private final Backend backend;
  private final HloModule rewritten;
  private final boolean optimize;
  private final PreparedValues constants;
  private final Compilations compilations;
  private final Object compiling = new Object();
  private final SequencedMap<Map<Integer, Integer>, Runners> plans =
      new LinkedHashMap<>(8, 0.75f, true);
  private volatile @Nullable Runners unbound;
  private boolean retired;

  WeightedPlans(
      Backend backend,
      HloModule module,
      boolean optimize,
      PreparedValues constants,
      Compilations compilations) {
    this.compilations = compilations;
    this.backend = backend;
    this.rewritten = Compiler.rewrite(module, optimize);
    this.optimize = optimize;
    this.constants = constants;
  }

  /** The module after the passes. */
  HloModule rewritten() {
    return rewritten;
  }

  /** For a caller that is a compilation itself, and so within the limits already. */
  void compileUnbound() {
    add(Map.of(), compile(Map.of()));
  }

  Runners unbound() {
    Runners ready = unbound;
    return ready != null ? ready : get(Map.of());
  }

  Runners get(Map<Integer, Integer> weights) {
    Runners found = find(weights);
    if (found != null) {
      return found;
    }
    synchronized (compiling) {
      found = find(weights);
      return found != null
          ? found
          : add(weights, compilations.again(() -> compile(weights), Runners::retire));
    }
  }

  void trim() {
    all().forEach(Runners::trim);
  }

  void retire() {
    synchronized (this) {
      retired = true;
    }
    all().forEach(Runners::retire);
  }

  private Runners compile(Map<Integer, Integer> weights) {
    Plan plan = Compiler.plan(rewritten, weights, backend.target(), optimize);
    return new Runners(
        plan,
        PlanRunner.generate(backend, plan, constants),
        PlanRunner.kernelByKernel(backend, plan, constants));
  }

  private synchronized @Nullable Runners find(Map<Integer, Integer> weights) {
    return weights.isEmpty() ? unbound : plans.get(weights);
  }

  private synchronized List<Runners> all() {
    return Stream.concat(plans.values().stream(), Stream.ofNullable(unbound)).toList();
  }

  private synchronized Runners add(Map<Integer, Integer> weights, Runners runners) {
    if (weights.isEmpty()) {
      unbound = runners;
    } else {
      plans.put(weights, runners);
    }
    if (plans.size() > MAX_PLANS) {
      plans.pollFirstEntry().getValue().retire();
    }
    if (retired) {
      runners.retire();
    }
    return runners;
  }
}
