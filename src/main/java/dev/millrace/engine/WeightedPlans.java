package dev.millrace.engine;

import dev.millrace.compiler.Compiler;
import dev.millrace.compiler.plan.Plan;
import dev.millrace.runtime.Backend;
import dev.millrace.runtime.ModuleRunner;
import dev.millrace.runtime.PlanRunner;
import dev.millrace.runtime.PreparedValues;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import org.jspecify.annotations.Nullable;

/**
 * An executable's plans for when some of its parameters are weights. One is compiled when it is
 * first needed, and serves every version that binds the same parameters.
 */
final class WeightedPlans {
  /** An owner who overrides weights may ask for any number. The least recently used goes first. */
  private static final int MAX_PLANS = 4;

  record Runners(PlanRunner usual, PlanRunner profiled) {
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
  private final Plan unbound;
  private final boolean optimize;
  private final PreparedValues constants;
  private final Object compiling = new Object();
  private final SequencedMap<Map<Integer, Integer>, Runners> plans =
      new LinkedHashMap<>(8, 0.75f, true);
  private boolean retired;

  WeightedPlans(Backend backend, Plan unbound, boolean optimize, PreparedValues constants) {
    this.backend = backend;
    this.unbound = unbound;
    this.optimize = optimize;
    this.constants = constants;
  }

  Runners get(Map<Integer, Integer> weights, Compilations compilations) {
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
    Plan plan = Compiler.withWeights(unbound, weights, backend.target(), optimize);
    return new Runners(
        PlanRunner.generate(backend, plan, constants),
        PlanRunner.kernelByKernel(backend, plan, constants));
  }

  private synchronized @Nullable Runners find(Map<Integer, Integer> weights) {
    return plans.get(weights);
  }

  private synchronized List<Runners> all() {
    return new ArrayList<>(plans.values());
  }

  private synchronized Runners add(Map<Integer, Integer> weights, Runners runners) {
    plans.put(weights, runners);
    if (plans.size() > MAX_PLANS) {
      plans.pollFirstEntry().getValue().retire();
    }
    if (retired) {
      runners.retire();
    }
    return runners;
  }
}
