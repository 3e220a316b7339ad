package dev.millrace.backend.cpu.loop;

import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.Reduction;
import dev.millrace.compiler.kernel.Store;
import java.util.List;
import java.util.OptionalLong;

/**
 * Guesses what a schedule costs, from the throughput of a recent core. It has to tell a gather from
 * a plain load and a microsecond from ten, and no more.
 */
final class CostModel {
  /** Loads of so many adjacent elements are transposed together. */
  static final int QUAD = 4;

  private static final int MAX_PERMUTED_STRIDE = 4;
  private static final double SIMPLE = 0.5;
  private static final double CYCLES_PER_NANO = 2.5;
  private static final double BYTES_PER_NANO = 32;
  private static final long ALL_AXES = -1;

  private final Loop loop;
  private final Dependence dependence;
  private final int first;

  CostModel(Loop loop, Dependence dependence, int first) {
    this.loop = loop;
    this.dependence = dependence;
    this.first = first;
  }

  /** The points of the axes that are scheduled. */
  double points() {
    return loop.extents().stream()
        .skip(first)
        .mapToDouble(Long::doubleValue)
        .reduce(1, (a, b) -> a * b);
  }

  double nanos(LoopSchedule schedule) {
    double bytes =
        MemoryAccess.all(loop).stream()
            .mapToDouble(a -> elements(a.index()) * a.elementBytes())
            .sum();
    return cycles(schedule) / CYCLES_PER_NANO + bytes / BYTES_PER_NANO;
  }

  double cycles(LoopSchedule schedule) {
    List<Level> levels = schedule.levels();
    double cycles = levels.stream().mapToDouble(Level::steps).reduce(1, (a, b) -> a * b);
    List<Node> nodes = loop.body().nodes();
    for (int id = 0; id < nodes.size(); id++) {
      long axes = dependence.of(id);
      int lanes = Dependence.has(axes, schedule.vectorAxis()) ? schedule.lanes().count() : 1;
      cycles += executions(levels, axes) * cycles(nodes.get(id), schedule, lanes);
    }
    for (Store store : loop.writes()) {
      cycles += executions(levels, dependence.of(store.index())) * cycles(store, schedule);
    }
    for (Reduction reduction : loop.reductions()) {
      double combine =
          SIMPLE * (reduction.combiner().body().nodes().size() - reduction.inputs().size());
      int rounds =
          schedule.reducesLanes() ? Integer.numberOfTrailingZeros(schedule.lanes().count()) : 0;
      cycles += executions(levels, ALL_AXES) * combine;
      cycles +=
          executions(schedule.parallel(), ALL_AXES)
              * rounds
              * (combine + reduction.inputs().size());
    }
    return cycles;
  }

  /** The axis along which a load is contiguous, if it strides far across the lanes; else -1. */
  int transposedWith(Node.Load load, int vectorAxis) {
    long stride = Math.abs(dependence.stride(load.index(), vectorAxis).orElse(0));
    if (load.storage().bytes() == Integer.BYTES && stride >= QUAD && !load.mayStray()) {
      for (int axis = loop.rank() - 1; axis >= first; axis--) {
        if (dependence.stride(load.index(), axis).orElse(0) == 1) {
          return axis;
        }
      }
    }
    return -1;
  }

  /** How often something that changes along these axes is computed, after hoisting and sharing. */
  private static double executions(List<Level> levels, long axes) {
    double count = 1;
    boolean isInside = false;
    for (Level level : levels.reversed()) {
      boolean changes = Dependence.has(axes, level.axis());
      count *= changes ? level.vectors() : isInside ? level.steps() : 1;
      isInside |= changes && level.steps() > 1;
    }
    return count;
  }

  private double elements(Index index) {
    double count = 1;
    for (int axis = first; axis < loop.rank(); axis++) {
      count *= Dependence.has(dependence.of(index), axis) ? loop.extents().get(axis) : 1;
    }
    return count;
  }

  private double cycles(Node node, LoopSchedule schedule, int lanes) {
    return switch (node) {
      case Node.Constant _, Node.Argument _, Node.Reduced _ -> 0;
      case Node.Rarely _ -> 2 * SIMPLE;
      case Node.Load load -> indexing(load.index()) + reading(load, schedule, lanes);
      case Node.Indexed indexed -> indexing(indexed.index()) + 2 * SIMPLE;
      case Node.Apply apply ->
          switch (apply.op()) {
            case DIVIDE, DIVIDE_UNSIGNED, SQRT -> 3 + lanes * (apply.type().isWide() ? 2 : 0.5);
            case REMAINDER, REMAINDER_UNSIGNED -> 4 + lanes * (apply.type().isFloat() ? 50 : 2);
            case RSQRT -> 2 + lanes * SIMPLE;
            default -> apply.op().isTranscendental() ? 60 + 60 * lanes : SIMPLE;
          };
    };
  }

  private double reading(Node.Load load, LoopSchedule schedule, int lanes) {
    if (lanes == 1) {
      return SIMPLE;
    }
    OptionalLong stride = dependence.stride(load.index(), schedule.vectorAxis());
    if (stride.orElse(0) == 1) {
      return 1.5 * SIMPLE;
    }
    int partner = transposedWith(load, schedule.vectorAxis());
    if (schedule.levels().stream().anyMatch(l -> l.axis() == partner && l.unroll() >= QUAD)) {
      return 2 + lanes / 8.0;
    }
    return isPermuted(stride) && !load.mayStray() ? 1.5 * Math.abs(stride.getAsLong()) : 5 + lanes;
  }

  private double cycles(Store store, LoopSchedule schedule) {
    int lanes = schedule.lanes().count();
    OptionalLong stride = dependence.stride(store.index(), schedule.vectorAxis());
    if (stride.isPresent() && (stride.getAsLong() == 0 || stride.getAsLong() == 1)) {
      return indexing(store.index()) + 1;
    }
    boolean permuted = isPermuted(stride) && store.storage().bytes() >= Integer.BYTES;
    return indexing(store.index()) + (permuted ? 2.0 * Math.abs(stride.getAsLong()) : 1.5 * lanes);
  }

  private static boolean isPermuted(OptionalLong stride) {
    return stride.isPresent() && Math.abs(stride.getAsLong()) <= MAX_PERMUTED_STRIDE;
  }

  private static double indexing(Index index) {
    return 2.0 * index.divisions();
  }
}
