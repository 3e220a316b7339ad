package dev.millrace.backend.cpu.portable;

import dev.millrace.compiler.kernel.Combiner;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Reduction;
import dev.millrace.device.host.RawMemory;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/**
 * The running values of one reduction, one in each lane. A long reduction has several tiers, each
 * emptied into the next after a block of additions, so that no sum gets far ahead of its addends.
 */
final class Accumulators {
  private static final int BLOCK_BITS = 6;

  private final Combiner combiner;
  private final Tiling tiling;
  private final TileCode.Context context;
  private final List<List<TileRegister>> tiers = new ArrayList<>();
  private final TileStep[] resets;
  private final TileStep[] carries;
  private final TileStep addition;
  private final TileRegister[] totals;
  private final TileRegister[] others;
  private final TileStep absorption;

  /** The accumulators of {@code additions} steps, for a body whose code has been made so far. */
  Accumulators(
      Reduction reduction, long additions, TileCode code, Tiling tiling, TileCode.Context context) {
    this.combiner = reduction.combiner();
    this.tiling = tiling;
    this.context = context;
    long left = reduction.reorderable() ? additions - 1 : 0;
    do {
      tiers.add(fresh(reduction.initial()));
      left >>= BLOCK_BITS;
    } while (left > 0);
    List<TileRegister> initial = reduction.initial().stream().map(code::register).toList();
    this.resets = tiers.stream().map(tier -> copy(initial, tier)).toArray(TileStep[]::new);
    this.carries = new TileStep[tiers.size() - 1];
    for (int tier = 0; tier < carries.length; tier++) {
      carries[tier] = combine(tiers.get(tier + 1), tiers.get(tier));
    }
    this.addition =
        combine(tiers.getFirst(), reduction.inputs().stream().map(code::register).toList());
    this.totals = tiers.getLast().toArray(TileRegister[]::new);
    this.others = fresh(reduction.initial()).toArray(TileRegister[]::new);
    this.absorption = combine(tiers.getLast(), List.of(others));
  }

  TileRegister total(int position) {
    return totals[position];
  }

  void start(TileFrame frame, int lanes) {
    for (TileStep reset : resets) {
      reset.run(frame, lanes);
    }
  }

  /** Adds the inputs in the first {@code lanes} of all {@code width}, for the nth time. */
  void add(TileFrame frame, int lanes, int width, long nth) {
    addition.run(frame, lanes);
    int full = Math.min(carries.length, Long.numberOfTrailingZeros(nth) / BLOCK_BITS);
    for (int tier = 0; tier < full; tier++) {
      carries[tier].run(frame, width);
      resets[tier].run(frame, width);
    }
  }

  /** Leaves each lane's total. */
  void finish(TileFrame frame, int lanes) {
    for (TileStep carry : carries) {
      carry.run(frame, lanes);
    }
  }

  /** Combines the totals of all lanes in the first. */
  void foldLanes(TileFrame frame, int lanes) {
    for (int left = lanes; left > 1; left -= left / 2) {
      for (int position = 0; position < totals.length; position++) {
        frame.copy(totals[position], left - left / 2, others[position], left / 2);
      }
      absorption.run(frame, left / 2);
    }
  }

  /** The bytes that {@link #save} takes. */
  long bytes(int lanes) {
    return (long) totals.length * lanes * Long.BYTES;
  }

  /** Writes the totals to memory. */
  void save(TileFrame frame, int lanes, long address) {
    for (int position = 0; position < totals.length; position++) {
      long bytes = (long) lanes * totals[position].bytes();
      long target = address + (long) position * lanes * Long.BYTES;
      MemorySegment.copy(RawMemory.ALL, frame.at(totals[position]), RawMemory.ALL, target, bytes);
    }
  }

  /** Combines totals that were saved with these. */
  void absorb(TileFrame frame, int lanes, long address) {
    for (int position = 0; position < totals.length; position++) {
      long bytes = (long) lanes * totals[position].bytes();
      long source = address + (long) position * lanes * Long.BYTES;
      MemorySegment.copy(RawMemory.ALL, source, RawMemory.ALL, frame.at(others[position]), bytes);
    }
    absorption.run(frame, lanes);
  }

  private List<TileRegister> fresh(List<NodeValue> values) {
    return values.stream()
        .map(value -> context.registers().fresh(value.type(), Registers.Use.LANES))
        .toList();
  }

  private TileStep combine(List<TileRegister> old, List<TileRegister> added) {
    List<TileRegister> arguments = new ArrayList<>(old);
    arguments.addAll(added);
    List<NodeValue> results = combiner.results();
    TileCode code =
        new TileCode(
            combiner.body(),
            results,
            tiling,
            0,
            context,
            node -> arguments.get(((Node.Argument) node).number()));
    List<TileStep> steps = code.steps(NodeSchedule.Level.ONCE);
    steps.addAll(code.steps(NodeSchedule.Level.AFTER_REDUCTIONS));
    List<TileRegister> computed = results.stream().map(code::register).toList();
    if (results.size() == 1) {
      TileRegister total = old.getFirst();
      code.deliver(
          steps,
          NodeSchedule.Level.AFTER_REDUCTIONS,
          results.getFirst(),
          (frame, _) -> frame.at(total),
          copy(computed, old));
      return TileStep.sequence(steps);
    }
    if (computed.stream().anyMatch(old::contains)) {
      // An old value that is itself a result must be read before any is replaced.
      List<TileRegister> saved = fresh(results);
      steps.add(copy(computed, saved));
      computed = saved;
    }
    steps.add(copy(computed, old));
    return TileStep.sequence(steps);
  }

  private static TileStep copy(List<TileRegister> sources, List<TileRegister> targets) {
    return (frame, lanes) -> {
      for (int i = 0; i < sources.size(); i++) {
        frame.copy(sources.get(i), 0, targets.get(i), lanes);
      }
    };
  }
}
