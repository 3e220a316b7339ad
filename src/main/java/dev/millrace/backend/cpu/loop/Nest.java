package dev.millrace.backend.cpu.loop;

import dev.millrace.backend.cpu.machine.FunctionBuilder;
import dev.millrace.backend.cpu.machine.Reg;
import dev.millrace.backend.cpu.machine.VirtualOperand;
import dev.millrace.backend.cpu.select.Scalars;
import dev.millrace.backend.cpu.select.Selector;
import dev.millrace.backend.cpu.task.Launcher;
import dev.millrace.compiler.kernel.Index;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Emits nested loops, and asks for the code inside them once for each group of points that is
 * unrolled together. The steps of the first few loops are numbered as one sequence of units, of
 * which a call may do any range.
 */
final class Nest {
  /** Enough to balance any number of threads; dividing further in only adds bookkeeping. */
  private static final long PLENTY_OF_UNITS = 256;

  private final Selector selector;
  private final FunctionBuilder code;
  private final Scalars scalars;
  private final List<Level> levels;
  private final CancelCheck check;
  private final Consumer<List<Point>> inside;
  private List<Level> divided = List.of();

  Nest(Selector selector, List<Level> levels, CancelCheck check, Consumer<List<Point>> inside) {
    this.selector = selector;
    this.code = selector.code();
    this.scalars = new Scalars(code);
    this.levels = levels;
    this.check = check;
    this.inside = inside;
  }

  /** The leading loops whose steps become units, for a nest that takes so long. */
  static List<Level> dividedAmong(List<Level> independent, double nanos) {
    double wanted = Math.max(PLENTY_OF_UNITS, nanos / Launcher.MAX_CHUNK_NANOS);
    int count = 0;
    while (count < independent.size() && units(independent.subList(0, count)) < wanted) {
      count++;
    }
    return independent.subList(0, count);
  }

  static long units(List<Level> divided) {
    return divided.stream().map(Level::steps).reduce(1L, Math::multiplyExact);
  }

  static double steps(List<Level> levels) {
    return levels.stream().mapToDouble(Level::steps).reduce(1, (a, b) -> a * b);
  }

  /** Emits all of the nest. */
  void emit(List<Point> points) {
    emit(0, points, null);
  }

  /** Emits a range of the units of the leading loops, or all of the nest if there is no range. */
  void emit(Point origin, List<Level> leading, @Nullable UnitRange range) {
    divided = leading;
    emit(0, List.of(origin), range);
  }

  private void emit(int depth, List<Point> points, @Nullable UnitRange range) {
    if (depth == levels.size()) {
      inside.accept(points);
      return;
    }
    Level level = levels.get(depth);
    if (level.steps() == 1) {
      emit(depth + 1, spread(points, level, Index.ZERO, level.extent()), range);
      return;
    }
    List<Long> ends = new ArrayList<>(level.cuts());
    ends.add(level.wholeSteps());
    if (level.steps() > level.wholeSteps()) {
      ends.add(level.steps());
    }
    long start = 0;
    for (long end : ends) {
      if (range != null && depth < divided.size()) {
        emitPart(depth, points, start, end - start, range);
      } else {
        emitWhole(depth, points, start, end - start);
      }
      start = end;
    }
  }

  private void emitWhole(int depth, List<Point> points, long start, long steps) {
    if (steps == 1) {
      emitStep(depth, points, start, steps, null);
      return;
    }
    code.count(
        VirtualOperand.immediate(0),
        scalars.operand(steps),
        counter -> {
          selector.bind(levels.get(depth).axis(), counter);
          emitStep(depth, points, start, steps, null);
        });
  }

  /** Emits those of a piece's steps that hold units of the range. */
  private void emitPart(int depth, List<Point> points, long start, long steps, UnitRange range) {
    long perStep = units(divided.subList(depth + 1, divided.size()));
    long total = steps * perStep;
    Reg from = clamp(scalars.plus(range.from(), -start * perStep), total);
    Reg to = clamp(scalars.plus(range.to(), -start * perStep), total);
    code.count(
        scalars.quotient(from, total, perStep),
        scalars.quotient(scalars.plus(to, perStep - 1), total + perStep, perStep),
        counter -> {
          selector.bind(levels.get(depth).axis(), counter);
          Reg before = scalars.times(counter, -perStep);
          UnitRange inner = new UnitRange(scalars.plus(from, before), scalars.plus(to, before));
          if (steps == 1) {
            // Nothing in a single step depends on its counter, so it would all be hoisted.
            code.fenced(() -> emitStep(depth, points, start, steps, inner));
          } else {
            emitStep(depth, points, start, steps, inner);
          }
        });
  }

  private void emitStep(
      int depth, List<Point> points, long start, long steps, @Nullable UnitRange range) {
    check.withinOneOf(steps(levels.subList(0, depth))).emit(code);
    Level level = levels.get(depth);
    long size = Math.min(level.pointsPerStep(), level.extent() - start * level.pointsPerStep());
    Index step = Index.of(new Index.Axis(level.axis(), steps)).plus(start);
    emit(depth + 1, spread(points, level, step.times(level.pointsPerStep()), size), range);
  }

  private Reg clamp(Reg value, long most) {
    return scalars.atMost(scalars.atLeastZero(value), most);
  }

  /** Each point once for each vector of a step that covers {@code size} positions from a start. */
  private static List<Point> spread(List<Point> points, Level level, Index start, long size) {
    List<Point> spread = new ArrayList<>();
    for (Point point : points) {
      for (long offset = 0; offset < size; offset += level.lanes()) {
        int lanes = (int) Math.min(level.lanes(), size - offset);
        spread.add(point.at(level.axis(), start.plus(offset).plus(Selector.lane(lanes)), lanes));
      }
    }
    return spread;
  }
}
