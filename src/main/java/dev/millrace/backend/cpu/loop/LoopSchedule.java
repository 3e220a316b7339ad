package dev.millrace.backend.cpu.loop;

import dev.millrace.backend.cpu.select.Lanes;
import java.util.List;
import java.util.stream.Stream;

/**
 * How a loop is nested.
 *
 * @param vectorAxis the axis that runs across the lanes, or {@link #NO_AXIS}
 * @param parallel the outer loops, outermost first
 * @param reduced the loops inside those
 * @param accumulators how many each output has, to keep several combinations in flight
 */
record LoopSchedule(
    int vectorAxis, Lanes lanes, List<Level> parallel, List<Level> reduced, int accumulators) {
  static final int NO_AXIS = -1;

  List<Level> levels() {
    return Stream.concat(parallel.stream(), reduced.stream()).toList();
  }

  /** Whether the lanes belong to one output, and have to be combined at the end. */
  boolean reducesLanes() {
    return reduced.stream().anyMatch(level -> level.axis() == vectorAxis);
  }

  LoopSchedule withLevels(List<Level> levels) {
    int split = parallel.size();
    return new LoopSchedule(
        vectorAxis,
        lanes,
        levels.subList(0, split),
        levels.subList(split, levels.size()),
        accumulators);
  }
}
