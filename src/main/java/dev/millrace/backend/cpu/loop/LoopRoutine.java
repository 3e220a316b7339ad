package dev.millrace.backend.cpu.loop;

import dev.millrace.backend.cpu.machine.FunctionBuilder;
import dev.millrace.backend.cpu.machine.Reg;
import dev.millrace.backend.cpu.select.Place;
import dev.millrace.backend.cpu.select.Selector;
import dev.millrace.backend.cpu.x86.Isa;
import dev.millrace.compiler.kernel.Loop;
import java.util.List;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/** A loop with its schedule. */
record LoopRoutine(Loop loop, LoopSchedule schedule, double nanos, List<Prefetch> prefetches)
    implements ShapedWork {
  /** Schedules the axes from {@code first} on. */
  static LoopRoutine of(Loop loop, Isa isa, int first) {
    LoopScheduler scheduler = new LoopScheduler(loop, isa, first);
    LoopSchedule schedule = scheduler.best();
    return new LoopRoutine(
        loop, schedule, scheduler.nanos(schedule), Lookahead.withinLoop(loop, schedule));
  }

  LoopRoutine prefetching(List<Prefetch> others) {
    return new LoopRoutine(loop, schedule, nanos, others);
  }

  @Override
  public long units() {
    return Nest.units(divided());
  }

  @Override
  public void emit(FunctionBuilder code, IntFunction<Place> places, @Nullable UnitRange range) {
    emit(new Selector(code, schedule.lanes(), places), places, range);
  }

  /** Emits the work at one position along axis 0, which was not scheduled. */
  void emitAt(FunctionBuilder code, IntFunction<Place> places, Reg position) {
    Selector selector = new Selector(code, schedule.lanes(), places);
    selector.bind(0, position);
    emit(selector, places, null);
  }

  private void emit(Selector selector, IntFunction<Place> places, @Nullable UnitRange range) {
    CancelCheck check = new CancelCheck(places, nanos);
    CancelCheck inner = check.withinOneOf(Nest.steps(schedule.parallel()));
    new Nest(
            selector,
            schedule.parallel(),
            check,
            points -> new Outputs(this, selector, points).emit(inner))
        .emit(Point.origin(loop.extents()), divided(), range);
  }

  private List<Level> divided() {
    return Nest.dividedAmong(schedule.parallel(), nanos);
  }
}
