package dev.millrace.backend.cpu.loop;

import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import java.util.ArrayList;
import java.util.List;
import java.util.SortedSet;
import java.util.TreeSet;

/**
 * Cuts loops where a range test changes its answer. Each piece is specialized on its own, so the
 * inside of a padded array tests nothing, and each part of a concatenation computes only itself.
 */
final class Cuts {
  private static final int MAX_NODES = 6000;

  /** Fewer steps than this are over before the extra code would pay. */
  private static final int MIN_STEPS = 16;

  private Cuts() {}

  /** Cuts inner loops first, for as long as the copies of a body of {@code size} nodes fit. */
  static LoopSchedule apply(Loop loop, LoopSchedule schedule, int size) {
    List<Level> levels = new ArrayList<>(schedule.levels());
    if (Nest.steps(levels) < MIN_STEPS) {
      return schedule;
    }
    for (int i = levels.size() - 1; i >= 0; i--) {
      Level whole = levels.get(i);
      levels.set(i, whole.cutAt(cuts(loop, whole)));
      if (levels.stream().mapToDouble(Cuts::copies).reduce(size, (a, b) -> a * b) > MAX_NODES) {
        levels.set(i, whole);
      }
    }
    return schedule.withLevels(levels);
  }

  private static double copies(Level level) {
    double pieces = level.wholeSteps() == 0 ? 0 : level.cuts().size() + 1;
    return pieces * level.unroll() + level.vectors() - level.wholeSteps() * level.unroll();
  }

  private static List<Long> cuts(Loop loop, Level level) {
    SortedSet<Long> cuts = new TreeSet<>();
    for (Node node : loop.body().nodes()) {
      if (node instanceof Node.InRange(Index index, long limit)
          && index.stride(level.axis()) != 0) {
        long stride = index.stride(level.axis());
        Index rest =
            index.plus(Index.of(new Index.Axis(level.axis(), level.extent())).times(-stride));
        // The test holds, whatever the rest, where stride * position lies between these.
        long low = -rest.min();
        long high = limit - 1 - rest.max();
        long from = Math.ceilDiv(stride > 0 ? low : high, stride);
        long to = Math.floorDiv(stride > 0 ? high : low, stride) + 1;
        for (long position : from < to ? List.of(from, to) : List.<Long>of()) {
          cuts.add(Math.floorDiv(position, level.pointsPerStep()));
          cuts.add(Math.ceilDiv(position, level.pointsPerStep()));
        }
      }
    }
    return cuts.stream().filter(step -> step > 0 && step < level.wholeSteps()).toList();
  }
}
