package dev.millrace.backend.cpu.loop;

import dev.millrace.backend.cpu.select.Selector;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.device.host.RawMemory;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * Asks, at each vector of a loop, for memory that will be needed later. It may lie anywhere: a
 * prefetch never faults.
 *
 * @param offset in bytes, as an affine function of the axes at the vector's first lane
 */
record Prefetch(int operand, Index offset) {
  /** Emits the prefetches of a group of points, once for each cache line. */
  static void emit(List<Prefetch> prefetches, List<Point> points, Selector selector) {
    Set<Prefetch> lines = new HashSet<>();
    for (Prefetch prefetch : prefetches) {
      for (Point point : points) {
        Index offset =
            prefetch
                .offset()
                .substitute(axis -> point.axes().get(axis.number()), value -> value)
                .substitute(
                    a -> a.number() == Selector.LANE_AXIS ? Index.ZERO : Index.of(a),
                    value -> value);
        Index line = offset.plus(-Math.floorMod(offset.constant(), RawMemory.ALIGNMENT));
        if (lines.add(new Prefetch(prefetch.operand(), line))) {
          selector.prefetch(prefetch.operand(), offset);
        }
      }
    }
  }
}
