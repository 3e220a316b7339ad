package dev.millrace.compiler.plan;

import dev.millrace.hlo.HloModule;
import dev.millrace.status.PlacementReport;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;

/**
 * A compiled module, for any back end that meets its {@link Target}.
 *
 * @param module what was lowered, after the passes
 * @param allocations what {@link Slot#allocation} refers to; every leaf of the result, and of an
 *     argument that is no weight, has one
 */
public record Plan(
    HloModule module,
    List<Allocation> allocations,
    int registerCount,
    List<Step> steps,
    PlacementReport placement) {
  /** The device memory that one run needs, arguments and results included. */
  public long peakBytes() {
    return allocations.stream().mapToLong(Allocation::bytes).sum();
  }

  /** Every step, each before those nested in it. */
  public List<Step> allSteps() {
    List<Step> all = new ArrayList<>();
    collect(steps, all);
    return all;
  }

  /** The numbers of the registers whose values some step takes. */
  public BitSet readRegisters() {
    BitSet read = new BitSet();
    for (Step step : allSteps()) {
      List<? extends Location> sources =
          switch (step) {
            case Step.Copy copy -> List.of(copy.from());
            case Step.Evaluate evaluate -> evaluate.operands();
            case Step.While loop -> List.of(loop.predicate());
            case Step.Conditional conditional -> List.of(conditional.selector());
            case Step.Launch _, Step.Repeat _, Step.Infeed _, Step.Outfeed _, Step.Collective _ ->
                List.of();
          };
      for (Location source : sources) {
        if (source instanceof Register register) {
          read.set(register.number());
        }
      }
    }
    return read;
  }

  private static void collect(List<Step> block, List<Step> all) {
    for (Step step : block) {
      all.add(step);
      step.blocks().forEach(nested -> collect(nested, all));
    }
  }
}
