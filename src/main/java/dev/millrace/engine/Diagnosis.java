package dev.millrace.engine;

import dev.millrace.backend.reference.EvaluatorRunner;
import dev.millrace.compiler.diagnose.NonFiniteProbe;
import dev.millrace.compiler.diagnose.NonFiniteProbe.Sought;
import dev.millrace.compiler.diagnose.Prefixes;
import dev.millrace.device.MemoryBudget;
import dev.millrace.device.SharedDevice;
import dev.millrace.hlo.HloModule;
import dev.millrace.runtime.ModuleRunner;
import dev.millrace.runtime.ReplicaSet;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** Finds where an execution went wrong, by running variants of its module on its arguments. */
final class Diagnosis {
  private final Executable executable;
  private final ReplicaSet replicas;
  private final Executables executables;
  private final Platforms platforms;

  Diagnosis(
      Executable executable, ReplicaSet replicas, Executables executables, Platforms platforms) {
    this.executable = executable;
    this.replicas = replicas;
    this.executables = executables;
    this.platforms = platforms;
  }

  /** What each replica gives on the reference platform. */
  List<Literal> onReference(HloModule module) {
    ModuleRunner runner = new EvaluatorRunner(module);
    List<SharedDevice> devices = platforms.devices(Platforms.REFERENCE);
    MemoryBudget memory = devices.getFirst().memory();
    // On the host the execution still holds its own share, so waiting would never make room.
    if (memory.isSharedWith(replicas.devices().getFirst().memory())) {
      memory.checkFits(replicas.devices().size(), executable.peakBytes() + runner.peakBytes());
    }
    return run(runner, devices);
  }

  List<Finding> nonFinite() {
    if (replicas.downloadResults().stream()
        .flatMap(result -> result.leaves().stream())
        .allMatch(Diagnosis::holdsFiniteFloats)) {
      return List.of();
    }
    return Stream.concat(
            trace(Sought.NAN, Finding.Kind.NAN), trace(Sought.INFINITY, Finding.Kind.INFINITY))
        .sorted(Comparator.comparingInt(Finding::replica))
        .toList();
  }

  private Stream<Finding> trace(Sought sought, Finding.Kind kind) {
    NonFiniteProbe probe = new NonFiniteProbe(executable.module(), sought);
    List<Literal> results = onDevice(probe.module());
    return IntStream.range(0, results.size())
        .boxed()
        .flatMap(i -> probe.culprit(results.get(i)).map(it -> Finding.at(it, kind, i)).stream());
  }

  private static boolean holdsFiniteFloats(ArrayLiteral array) {
    return array.type().componentType().isFloat()
        && LongStream.range(0, array.positions())
            .allMatch(i -> Double.isFinite(array.getDouble(i)));
  }

  /** Bisects the module, if its results differ from the reference's by more than rounding. */
  Optional<Finding> divergence(List<Literal> actual, List<Literal> expected) {
    OptionalInt replica = firstToDiffer(actual, expected);
    if (replica.isEmpty()) {
      return Optional.empty();
    }
    Prefixes prefixes = new Prefixes(executable.module());
    int agrees = -1;
    int differs = prefixes.size() - 1;
    try {
      while (differs - agrees > 1) {
        int middle = (agrees + differs) / 2;
        HloModule prefix = prefixes.through(middle);
        OptionalInt found = firstToDiffer(onDevice(prefix), onReference(prefix));
        if (found.isPresent()) {
          differs = middle;
          replica = found;
        } else {
          agrees = middle;
        }
      }
    } catch (MillraceException e) {
      // A prefix stores values that the whole module fuses. If they do not fit, the results and
      // their differences are still worth having.
      if (e.fault() == Fault.TOO_LARGE || e.fault() == Fault.BUSY) {
        return Optional.empty();
      }
      throw e;
    }
    return Optional.of(
        Finding.at(prefixes.instruction(differs), Finding.Kind.DIVERGENCE, replica.getAsInt()));
  }

  private List<Literal> onDevice(HloModule module) {
    Executable variant = executables.variant(executable, module);
    try {
      return run(variant.runner(false), replicas.devices());
    } finally {
      variant.retire();
    }
  }

  private List<Literal> run(ModuleRunner runner, List<SharedDevice> devices) {
    try (ReplicaSet again = replicas.again(runner, devices)) {
      again.run();
      return again.downloadResults();
    }
  }

  private static OptionalInt firstToDiffer(List<Literal> actual, List<Literal> expected) {
    return IntStream.range(0, actual.size())
        .filter(replica -> differ(actual.get(replica).leaves(), expected.get(replica).leaves()))
        .findFirst();
  }

  private static boolean differ(List<ArrayLiteral> actual, List<ArrayLiteral> expected) {
    return IntStream.range(0, actual.size())
        .anyMatch(
            i ->
                !actual.get(i).shape().equals(expected.get(i).shape())
                    || Difference.between(actual.get(i), expected.get(i)).maxAbsolute()
                        > rounding(expected.get(i)));
  }

  /** What another order of summation may explain, given the array's largest finite magnitude. */
  private static double rounding(ArrayLiteral expected) {
    ElementType type = expected.type().componentType();
    if (!type.isFloat()) {
      return 0;
    }
    double largest = 0;
    for (long i = 0; i < expected.positions(); i++) {
      double magnitude = Math.abs(expected.getDouble(i));
      largest = Double.isFinite(magnitude) ? Math.max(largest, magnitude) : largest;
    }
    return switch (type) {
      case F64 -> 1e-12 + 1e-9 * largest;
      case F32 -> 1e-6 + 1e-3 * largest;
      default -> 1e-3 + 0.05 * largest;
    };
  }
}
