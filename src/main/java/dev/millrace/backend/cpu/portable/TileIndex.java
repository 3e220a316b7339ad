package dev.millrace.backend.cpu.portable;

import static dev.millrace.device.host.RawMemory.ADDRESS_BITS;
import static dev.millrace.device.host.RawMemory.ALL;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.millrace.compiler.kernel.Index;
import java.lang.foreign.Arena;
import java.util.Arrays;
import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/** A flat index over the lanes of a tile, as runs of lanes along which it takes equal steps. */
final class TileIndex {
  private static final long ZERO = Arena.global().allocate(JAVA_LONG_UNALIGNED).address();

  private final long constant;
  private final long[] strides;
  private final @Nullable TileRegister computed;
  private final int computedStep;
  private final int runLanes;
  private final long step;
  private final long[] runOffsets;

  /**
   * Works out the runs.
   *
   * @param computed holds the part of the index that is not a multiple of an axis, if there is one
   * @param computedAxes the axes that this part depends on
   */
  TileIndex(Index index, Tiling tiling, @Nullable TileRegister computed, BitSet computedAxes) {
    this.constant = index.constant();
    this.strides = new long[tiling.rank()];
    this.computed = computed;
    int lanes = 1;
    long innermost = 0;
    boolean growing = true;
    for (int axis = strides.length - 1; axis >= 0; axis--) {
      strides[axis] = index.stride(axis);
      if (growing && tiling.span(axis) > 1) {
        innermost = lanes == 1 ? strides[axis] : innermost;
        growing = !computedAxes.get(axis) && strides[axis] == innermost * lanes;
        lanes *= growing ? tiling.span(axis) : 1;
      }
    }
    this.computedStep = tiling.varies(computedAxes) ? lanes * Long.BYTES : 0;
    this.runLanes = lanes;
    this.step = innermost;
    this.runOffsets = new long[tiling.lanes() / lanes];
    for (int axis = 0; axis < strides.length; axis++) {
      int laneStride = tiling.laneStride(axis);
      for (int run = 0; laneStride > 0 && run < runOffsets.length; run++) {
        runOffsets[run] += strides[axis] * (run * lanes / laneStride % tiling.span(axis));
      }
    }
  }

  /** Whether all runs of a tile have the same indices. */
  boolean repeats() {
    return computedStep == 0 && Arrays.stream(runOffsets).allMatch(offset -> offset == 0);
  }

  /** Whether a tile is one run of consecutive elements. */
  boolean isDense() {
    return step == 1 && runOffsets.length == 1;
  }

  int runLanes() {
    return runLanes;
  }

  /** The difference between neighbouring lanes of a run. */
  long step() {
    return step;
  }

  /** What the tile's position contributes. */
  long base(TileFrame frame) {
    long[] position = frame.position();
    long base = constant;
    for (int axis = 0; axis < strides.length; axis++) {
      base += strides[axis] * position[axis];
    }
    return base;
  }

  /** Where the computed part of the index is, for {@link #offset}. */
  long computed(TileFrame frame) {
    return computed == null ? ZERO : frame.at(computed);
  }

  /** The index at the first lane of a run, less the {@link #base}. */
  long offset(long computedPart, int run) {
    long address = (computedPart + (long) run * computedStep) & ADDRESS_BITS;
    return runOffsets[run] + ALL.get(JAVA_LONG_UNALIGNED, address);
  }

  /** The index at the first lane. */
  long first(TileFrame frame) {
    return base(frame) + offset(computed(frame), 0);
  }

  /** The index at any lane. */
  long at(TileFrame frame, int lane) {
    return base(frame) + offset(computed(frame), lane / runLanes) + step * (lane % runLanes);
  }

  /**
   * Writes whether each lane's index lies in {@code [0, limit)}. In a run, those that do adjoin.
   */
  TileStep testTo(TileRegister target, long limit) {
    return (frame, lanes) -> {
      frame.fill(target, 0, lanes, 1);
      long base = base(frame);
      for (int run = 0; run * runLanes < lanes; run++) {
        int from = run * runLanes;
        int last = Math.min(lanes, from + runLanes) - 1;
        long origin = base + offset(computed(frame), run) - from * step;
        while (from <= last && Long.compareUnsigned(origin + from * step, limit) >= 0) {
          frame.set(target, from++, 0);
        }
        while (from <= last && Long.compareUnsigned(origin + last * step, limit) >= 0) {
          frame.set(target, last--, 0);
        }
      }
    };
  }

  /** Writes the index of each lane to a register. */
  TileStep valuesTo(TileRegister target) {
    return (frame, lanes) -> {
      long values = frame.at(target);
      long base = base(frame);
      for (int run = 0, lane = 0; lane < lanes; run++) {
        long value = base + offset(computed(frame), run);
        for (int end = Math.min(lanes, lane + runLanes); lane < end; lane++, value += step) {
          ALL.set(JAVA_LONG_UNALIGNED, values + (long) lane * Long.BYTES, value);
        }
      }
    };
  }
}
