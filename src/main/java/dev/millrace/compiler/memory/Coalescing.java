package dev.millrace.compiler.memory;

import static java.util.Objects.requireNonNull;

import dev.millrace.compiler.memory.Liveness.Interval;
import dev.millrace.compiler.memory.Liveness.Placed;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/**
 * Decides which buffers have the same memory: those that must, then the two sides of each copy,
 * then the input and output of each kernel that can work in place. Arguments and constants are
 * written by no task, and so never take part.
 */
final class Coalescing {
  /** Buffers that take turns in one piece of memory. */
  static final class Home {
    private final NavigableMap<Integer, Interval> intervals = new TreeMap<>();
    private int result = -1;

    TaskBuffer any() {
      return intervals.firstEntry().getValue().buffer;
    }

    int start() {
      return intervals.firstKey();
    }

    int end() {
      return intervals.lastEntry().getValue().end;
    }

    /** The leaf of the program's result that ends up here, or -1. */
    int result() {
      return result;
    }
  }

  private final Map<TaskBuffer, Home> homes = new HashMap<>();
  private final Liveness liveness;

  Coalescing(Liveness liveness, List<TaskBuffer> results) {
    this.liveness = liveness;
    liveness
        .intervals()
        .forEach(
            (buffer, intervals) -> {
              Home home = new Home();
              home.intervals.putAll(intervals);
              homes.put(buffer, home);
            });
    for (int leaf = 0; leaf < results.size(); leaf++) {
      home(results.get(leaf)).result = leaf;
    }
    liveness.ties().stream()
        .filter(tie -> hasHome(tie.first()))
        .forEach(tie -> unite(home(tie.first()), home(tie.second())));
    // A copy in a loop costs the most. Among equals, later ones come first: they end a chain.
    List<Placed> byCost = new ArrayList<>(liveness.tasks().reversed());
    byCost.sort(
        Comparator.<Placed>comparingInt(placed -> -placed.loopDepth())
            .thenComparing(this::copiesWhatItsBranchComputed));
    for (Placed placed : byCost) {
      if (placed.task() instanceof Task.Copy copy && !copy.involvesHost()) {
        tryToUnite(copy.from(), copy.to());
      }
    }
    for (Placed placed : byCost) {
      if (placed.task() instanceof Task.Kernel kernel) {
        kernel.writes().forEach(written -> workInPlace(kernel, written));
      }
    }
  }

  boolean hasHome(TaskBuffer buffer) {
    return homes.containsKey(buffer);
  }

  Home home(TaskBuffer buffer) {
    return requireNonNull(homes.get(buffer));
  }

  /** Every home, in the order in which they start. */
  List<Home> homes() {
    return liveness.intervals().keySet().stream().map(this::home).distinct().toList();
  }

  /**
   * Such a copy at most doubles its branch's time. That of a value which a branch passes on, or
   * updates in part, could be nearly all of it.
   */
  private boolean copiesWhatItsBranchComputed(Placed placed) {
    if (!(placed.task() instanceof Task.Copy copy) || !hasHome(copy.from())) {
      return false;
    }
    Interval written = intervals(copy.from()).firstEntry().getValue();
    return written.start > placed.branchStart()
        && written.writer instanceof Task.Kernel kernel
        && !kernel.updates().containsKey(copy.from());
  }

  private void workInPlace(Task.Kernel kernel, TaskBuffer written) {
    int now = intervals(written).firstKey();
    for (TaskBuffer read : kernel.reads()) {
      if (read.bytes() == written.bytes()
          && hasHome(read)
          && requireNonNull(intervals(read).floorEntry(now)).getValue().end == now) {
        tryToUnite(read, written);
      }
    }
  }

  private NavigableMap<Integer, Interval> intervals(TaskBuffer buffer) {
    return requireNonNull(liveness.intervals().get(buffer));
  }

  private void tryToUnite(TaskBuffer first, TaskBuffer second) {
    if (!hasHome(first)) {
      return;
    }
    Home one = home(first);
    Home other = home(second);
    Home smaller = one.intervals.size() < other.intervals.size() ? one : other;
    Home larger = smaller.equals(one) ? other : one;
    if (smaller.intervals.values().stream().allMatch(interval -> fits(interval, larger))) {
      unite(one, other);
    }
  }

  private static boolean fits(Interval interval, Home home) {
    Map.Entry<Integer, Interval> before = home.intervals.floorEntry(interval.start);
    Map.Entry<Integer, Interval> after = home.intervals.higherEntry(interval.start);
    return (before == null || mayFollow(before.getValue(), interval))
        && (after == null || mayFollow(interval, after.getValue()));
  }

  private static boolean mayFollow(Interval first, Interval second) {
    if (first.end != second.start || first.start == second.start) {
      return first.end < second.start;
    }
    return second.writer != null && InPlace.allows(second.writer, first.buffer, second.buffer);
  }

  private void unite(Home one, Home other) {
    if (one.intervals.size() < other.intervals.size()) {
      unite(other, one);
    } else if (!one.equals(other)) {
      other.intervals.values().forEach(interval -> homes.put(interval.buffer, one));
      one.intervals.putAll(other.intervals);
      one.result = Math.max(one.result, other.result);
    }
  }
}
