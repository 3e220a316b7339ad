package dev.millrace.backend.cpu.loop;

import dev.millrace.backend.cpu.select.Lanes;
import dev.millrace.backend.cpu.x86.Isa;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Reduction;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/** Builds a schedule around each axis that could run across the lanes, and keeps the cheapest. */
final class LoopScheduler {
  /** Axes up to this long are unrolled whole, so that their indices become constants. */
  private static final int SHORT_AXIS = 4;

  /** A loop of no more points than this is unrolled along any short axis. */
  private static final int FEW_POINTS = 1024;

  private static final int MAX_COPIES = 16;
  private static final int MAX_UNROLLED_NODES = 2400;

  /** Interleaved copies should still fit the cache of decoded instructions. */
  private static final int MAX_INTERLEAVED_NODES = 900;

  /** A body this long outruns the processor's own overlapping of iterations. */
  private static final int LONG_BODY = 40;

  private static final int CHAINS_IN_FLIGHT = 4;

  private final Loop loop;
  private final Isa isa;
  private final int first;
  private final Dependence dependence;
  private final CostModel costs;
  private final boolean reorderable;
  private final int size;
  private final int accumulated;
  private final int[] unroll;

  /** A scheduler for the axes from {@code first} on; the caller loops over those before it. */
  LoopScheduler(Loop loop, Isa isa, int first) {
    this.loop = loop;
    this.isa = isa;
    this.first = first;
    this.dependence = new Dependence(loop);
    this.costs = new CostModel(loop, dependence, first);
    this.reorderable = loop.reductions().stream().allMatch(Reduction::reorderable);
    this.accumulated = loop.reductions().stream().mapToInt(r -> r.inputs().size()).sum();
    this.unroll = new int[loop.rank()];
    int changing = 0;
    for (int id = 0; id < loop.body().nodes().size(); id++) {
      changing += dependence.of(id) >> first != 0 ? 1 : 0;
    }
    this.size = Math.max(1, changing + loop.writes().size() + accumulated);
  }

  LoopSchedule best() {
    LoopSchedule best = along(LoopSchedule.NO_AXIS);
    double least = costs.cycles(best);
    for (int axis = first; axis < (reorderable ? loop.rank() : loop.parallelRank()); axis++) {
      if (extent(axis) > 1) {
        LoopSchedule candidate = along(axis);
        double cycles = costs.cycles(candidate);
        if (cycles <= least) {
          best = candidate;
          least = cycles;
        }
      }
    }
    return Cuts.apply(loop, best, size);
  }

  double nanos(LoopSchedule schedule) {
    return costs.nanos(schedule);
  }

  /** The lanes of vectors along an axis: all that there are, unless the axis is shorter. */
  Lanes lanesAlong(int axis) {
    if (axis == LoopSchedule.NO_AXIS) {
      return new Lanes(1, true);
    }
    boolean wide = dependence.isWideAlong(axis);
    int most = isa.vectorBytes() / (wide ? Long.BYTES : Integer.BYTES);
    return new Lanes((int) Math.min(most, Long.highestOneBit(2 * extent(axis) - 1)), wide);
  }

  private LoopSchedule along(int vectorAxis) {
    Lanes lanes = lanesAlong(vectorAxis);
    Arrays.fill(unroll, 1);
    unrollShortAxes(vectorAxis);
    if (vectorAxis != LoopSchedule.NO_AXIS) {
      unrollForTransposition(vectorAxis);
      interleave(vectorAxis, lanes);
    }
    List<Level> reduced = levels(loop.parallelRank(), loop.rank(), vectorAxis, lanes);
    long chain = reduced.stream().map(Level::vectors).reduce(1L, Math::multiplyExact);
    int wanted = Math.min(copies(loop.parallelRank(), loop.rank()), CHAINS_IN_FLIGHT / outputs());
    int accumulators = reorderable && chain >= 2L * CHAINS_IN_FLIGHT ? wanted : 1;
    return new LoopSchedule(
        vectorAxis,
        lanes,
        levels(first, loop.parallelRank(), vectorAxis, lanes),
        reduced,
        Math.clamp(accumulators, 1, Math.max(1, mostOutputs() / outputs())));
  }

  private List<Level> levels(int from, int to, int vectorAxis, Lanes lanes) {
    List<Level> levels = new ArrayList<>();
    for (int axis = from; axis < to; axis++) {
      if (axis != vectorAxis) {
        levels.add(new Level(axis, extent(axis), 1, unroll[axis]));
      }
    }
    if (vectorAxis >= from && vectorAxis < to) {
      levels.add(new Level(vectorAxis, extent(vectorAxis), lanes.count(), unroll[vectorAxis]));
    }
    return levels;
  }

  /** Reduced axes are unrolled from the last on, which keeps their points in row-major order. */
  private void unrollShortAxes(int vectorAxis) {
    for (int axis = loop.rank() - 1; axis >= loop.parallelRank(); axis--) {
      if (axis != vectorAxis && !(extent(axis) <= SHORT_AXIS && tryUnroll(axis, extent(axis)))) {
        break;
      }
    }
    for (int axis = loop.parallelRank() - 1; axis >= first; axis--) {
      boolean isInner = vectorAxis >= loop.parallelRank() ? axis > first : axis > vectorAxis;
      if (axis != vectorAxis
          && extent(axis) <= SHORT_AXIS
          && (isInner || costs.points() <= FEW_POINTS)) {
        tryUnroll(axis, extent(axis));
      }
    }
  }

  /** A load that strides across the lanes becomes cheap when its neighbours are read with it. */
  private void unrollForTransposition(int vectorAxis) {
    for (Node.Load load : loop.loads()) {
      int partner = costs.transposedWith(load, vectorAxis);
      boolean keepsOrder = partner < loop.parallelRank() || partner == loop.rank() - 1;
      if (partner >= first && keepsOrder && unroll[partner] == 1) {
        for (int count = MAX_COPIES; count >= CostModel.QUAD; count /= 2) {
          boolean fits = count == CostModel.QUAD || count * size <= MAX_INTERLEAVED_NODES / 4;
          if (fits && count <= extent(partner) && tryUnroll(partner, count)) {
            return;
          }
        }
      }
    }
  }

  /**
   * Gives the processor several independent chains, along the lanes' axis if that is long enough.
   */
  private void interleave(int vectorAxis, Lanes lanes) {
    boolean downColumns = vectorAxis < loop.parallelRank() && loop.parallelRank() < loop.rank();
    // Wider strips of columns use more of each row that they touch.
    int wanted = downColumns && size < LONG_BODY ? 2 * CHAINS_IN_FLIGHT : CHAINS_IN_FLIGHT;
    int fitting = Math.min(MAX_INTERLEAVED_NODES / size, isa.vectorRegisters() / mostAlive());
    int copies = Integer.highestOneBit(Math.clamp(fitting, 1, wanted));
    unrollToward(copies, vectorAxis, Math.ceilDiv(extent(vectorAxis), lanes.count()));
    int last = loop.rank() - 1;
    if (downColumns && reorderable) {
      unrollToward(Math.min(copies, CHAINS_IN_FLIGHT), last, extent(last));
    }
    int outer = (vectorAxis < loop.parallelRank() ? vectorAxis : loop.parallelRank()) - 1;
    if (size >= LONG_BODY && outer >= first) {
      unrollToward(copies, outer, extent(outer));
    }
  }

  private void unrollToward(int copies, int axis, long most) {
    long count = Math.min(copies / copies(first, loop.rank()), most);
    while (unroll[axis] == 1 && count > 1 && !tryUnroll(axis, count)) {
      count /= 2;
    }
  }

  private boolean tryUnroll(int axis, long count) {
    long copies = copies(first, loop.rank()) * count;
    boolean fits =
        copies <= MAX_COPIES
            && copies * size <= MAX_UNROLLED_NODES
            && (axis >= loop.parallelRank() || outputs() * count <= mostOutputs());
    if (fits) {
      unroll[axis] = (int) count;
    }
    return fits;
  }

  /** Accumulators may take half of the registers. */
  private int mostOutputs() {
    return accumulated == 0 ? MAX_COPIES : isa.vectorRegisters() / 2 / accumulated;
  }

  private int outputs() {
    return copies(first, loop.parallelRank());
  }

  private int copies(int from, int to) {
    return IntStream.range(from, to).map(axis -> unroll[axis]).reduce(1, Math::multiplyExact);
  }

  /** The most values that one point keeps at a time, not counting those that all points share. */
  private int mostAlive() {
    List<Node> nodes = loop.body().nodes();
    boolean[] alive = new boolean[nodes.size()];
    int count = mark(loop.roots(), alive);
    int most = Math.max(1, count);
    for (int id = nodes.size() - 1; id >= 0; id--) {
      count += mark(nodes.get(id).inputs(), alive) - (alive[id] ? 1 : 0);
      most = Math.max(most, count);
    }
    return most;
  }

  private int mark(List<NodeValue> values, boolean[] alive) {
    int marked = 0;
    for (NodeValue value : values) {
      if (!alive[value.id()] && dependence.of(value.id()) >> first != 0) {
        alive[value.id()] = true;
        marked++;
      }
    }
    return marked;
  }

  private long extent(int axis) {
    return loop.extents().get(axis);
  }
}
