package dev.millrace.backend.cpu.loop;

import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.device.host.RawMemory;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/**
 * Plans prefetches for large arrays. The processor's own stop at the end of each page, so they fail
 * a loop that walks down columns, and they rest while a loop works in cache.
 */
final class Lookahead {
  /** Smaller arrays are likely to be in the second-level cache already. */
  private static final long MIN_BYTES = 1 << 20;

  private static final int MIN_STEPS_AHEAD = 4;
  private static final int MIN_BYTES_AHEAD = 1024;

  private Lookahead() {}

  /** Fetches what the innermost loop will touch a few steps on. */
  static List<Prefetch> withinLoop(Loop loop, LoopSchedule schedule) {
    List<Level> looped = schedule.levels().stream().filter(level -> level.steps() > 1).toList();
    List<Prefetch> prefetches = new ArrayList<>();
    if (looped.isEmpty()) {
      return prefetches;
    }
    Level inner = looped.getLast();
    for (MemoryAccess access : MemoryAccess.all(loop)) {
      Index bytes = access.bytes();
      long step = bytes.stride(inner.axis()) * inner.pointsPerStep();
      if (bytes.isAffine()
          && bytes.max() - bytes.min() >= MIN_BYTES
          && bytes.stride(schedule.vectorAxis()) == access.elementBytes()
          && step != 0) {
        long steps = Math.max(MIN_STEPS_AHEAD, MIN_BYTES_AHEAD / Math.abs(step));
        prefetches.add(new Prefetch(access.operand(), bytes.plus(steps * step)));
      }
    }
    return prefetches;
  }

  /**
   * The stages of a row group wait for memory and compute by turns. So that both go on at once, the
   * stage that computes most fetches what later stages will touch in this block, and what the
   * others will in the next. Axis 0 of each stage counts the blocks.
   */
  static List<LoopRoutine> acrossBlocks(List<LoopRoutine> stages) {
    LoopRoutine busiest =
        stages.stream().max(Comparator.comparingDouble(ShapedWork::nanos)).orElseThrow();
    Loop loop = busiest.loop();
    List<Long> extents = loop.extents().subList(1, loop.rank());
    List<Index> axes = Index.axes(loop.extents());
    Index progress = Index.flatten(axes.subList(1, loop.rank()), extents);
    long points = progress.max() + 1;
    int lanes = busiest.schedule().lanes().count();
    if (busiest.schedule().vectorAxis() != loop.rank() - 1) {
      return stages;
    }
    List<Prefetch> prefetches = new ArrayList<>();
    List<Integer> seen = new ArrayList<>();
    boolean isLater = false;
    for (LoopRoutine stage : stages) {
      for (MemoryAccess access : MemoryAccess.all(stage.loop())) {
        Index bytes = access.bytes();
        long block = bytes.stride(0);
        long span = bytes.max() - bytes.min() + access.elementBytes();
        boolean isStreamed =
            bytes.isAffine() && span >= MIN_BYTES && span == block * loop.extents().getFirst();
        if (isStreamed
            && block % points == 0
            && block / points <= Long.BYTES
            && !seen.contains(access.operand())) {
          seen.add(access.operand());
          Index start = axes.getFirst().plus(isLater ? 0 : 1).times(block).plus(bytes.min());
          for (long line = 0; line < block / points * lanes; line += RawMemory.ALIGNMENT) {
            prefetches.add(
                new Prefetch(
                    access.operand(), start.plus(progress.times(block / points)).plus(line)));
          }
        }
      }
      isLater |= stage.equals(busiest);
    }
    return stages.stream()
        .map(
            stage -> {
              List<Prefetch> kept = new ArrayList<>(stage.prefetches());
              kept.removeIf(prefetch -> seen.contains(prefetch.operand()));
              kept.addAll(stage.equals(busiest) ? prefetches : List.of());
              return stage.prefetching(kept);
            })
        .toList();
  }
}
