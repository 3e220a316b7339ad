package dev.millrace.backend.cpu.loop;

import dev.millrace.backend.cpu.machine.FunctionBuilder;
import dev.millrace.backend.cpu.select.Held;
import dev.millrace.backend.cpu.select.Lanes;
import dev.millrace.backend.cpu.select.Place;
import dev.millrace.backend.cpu.select.SelectedBody;
import dev.millrace.backend.cpu.select.Selector;
import dev.millrace.backend.cpu.task.Launcher;
import dev.millrace.backend.cpu.x86.Isa;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.LoopAxes;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.Store;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/**
 * A scatter's nest. The lanes run along the updated window, if there is one, inside all other
 * loops.
 *
 * @param independent the leading levels, which threads may divide
 */
record ScatterRoutine(
    ScatterForm form, Lanes lanes, List<Level> levels, int independent, double nanos)
    implements ShapedWork {
  private static final int UNROLL = 4;

  /** A window this long costs more to update than to find out whose it is. */
  private static final long MIN_OWNED_BYTES = 128;

  /** Without a window, more operations than this are better done in vectors beforehand. */
  private static final long MAX_SCALAR_OPERATIONS = 4;

  /** What the cost model does not see: the target is read too, and seldom from a near cache. */
  private static final double SLOWDOWN = 3;

  /** The routines that together apply a scatter. */
  static List<ShapedWork> stages(ScatterForm form, Isa isa, int threads, Temporaries temporaries) {
    ScatterRoutine plain = schedule(form, isa);
    if (plain.nanos() < Launcher.MIN_SHARED_NANOS) {
      return List.of(plain);
    }
    if (plain.lanes().count() > 1) {
      Index row = plain.units() < threads ? plain.targetRow() : null;
      return List.of(row == null ? plain : schedule(form.withOwners(row, threads), isa));
    }
    long operations =
        form.loop().body().nodes().stream().filter(Node.Apply.class::isInstance).count();
    if (operations <= MAX_SCALAR_OPERATIONS || !form.canBeStaged()) {
      return List.of(plain);
    }
    ScatterForm.Staged staged = form.staged(temporaries);
    return List.of(
        LoopRoutine.of(LoopAxes.simplify(staged.first(), 0), isa, 0), schedule(staged.then(), isa));
  }

  @Override
  public long units() {
    return Nest.units(divided());
  }

  @Override
  public void emit(FunctionBuilder code, IntFunction<Place> places, @Nullable UnitRange range) {
    Selector selector = new Selector(code, lanes, places);
    // Found once out here, since nothing is hoisted out of the guarded code.
    form.loop().stores().forEach(update -> selector.keepAddressOf(update.operand()));
    new Nest(selector, levels, new CancelCheck(places, nanos), points -> update(selector, points))
        .emit(Point.origin(form.loop().extents()), divided(), range);
  }

  private List<Level> divided() {
    return Nest.dividedAmong(levels.subList(0, independent), nanos);
  }

  /** The points lie along one window, so they share their guard and do not collide. */
  private void update(Selector selector, List<Point> points) {
    Loop loop = form.loop();
    Unrolled unrolled = new Unrolled(loop.body(), loop.roots(), points);
    SelectedBody body = selector.select(unrolled.body(), unrolled.roots(), List.of());
    body.when(
        unrolled.of(0, form.guard()),
        () -> {
          for (int copy = 0; copy < points.size(); copy++) {
            int at = copy;
            List<Store> updates =
                loop.stores().stream().map(store -> unrolled.of(at, store)).toList();
            List<Held> combined =
                selector.combine(
                    form.combiner(),
                    updates.stream().map(body::target).toList(),
                    updates.stream().map(body::written).toList());
            for (int i = 0; i < updates.size(); i++) {
              body.store(updates.get(i), combined.get(i), points.get(copy).lanes());
            }
          }
        });
  }

  private static ScatterRoutine schedule(ScatterForm form, Isa isa) {
    Loop loop = form.loop();
    int window = windowAxis(form);
    LoopScheduler scheduler = new LoopScheduler(loop, isa, 0);
    Lanes lanes = scheduler.lanesAlong(window);
    List<Level> levels = new ArrayList<>();
    for (int axis = 0; axis < loop.rank(); axis++) {
      if (axis != window) {
        levels.add(new Level(axis, loop.extents().get(axis), 1, 1));
      }
    }
    int independent = loop.parallelRank();
    if (window != LoopSchedule.NO_AXIS) {
      levels.add(new Level(window, loop.extents().get(window), lanes.count(), UNROLL));
      independent -= loop.parallelRank() < loop.rank() ? 1 : 0;
    }
    double nanos =
        SLOWDOWN * scheduler.nanos(new LoopSchedule(window, lanes, levels, List.of(), 1));
    return new ScatterRoutine(form, lanes, levels, independent, nanos);
  }

  /** An independent axis along which the guard stays the same and the targets lie close. */
  private static int windowAxis(ScatterForm form) {
    Loop loop = form.loop();
    Dependence dependence = new Dependence(loop);
    for (int axis = loop.parallelRank() - 1; axis >= 0; axis--) {
      int candidate = axis;
      if (!Dependence.has(dependence.of(form.guard().id()), axis)
          && loop.stores().stream()
              .map(store -> dependence.stride(store.index(), candidate).orElse(0))
              .allMatch(stride -> stride == 1 || stride == 2)) {
        return axis;
      }
    }
    return LoopSchedule.NO_AXIS;
  }

  /** The row of the target that a whole window lies in, if there is one and the window is long. */
  private @Nullable Index targetRow() {
    Store update = form.loop().stores().getFirst();
    if (levels.getLast().extent() * update.storage().bytes() < MIN_OWNED_BYTES) {
      return null;
    }
    Dependence dependence = new Dependence(form.loop());
    return update.index().terms().stream()
        .map(term -> Math.abs(term.coefficient()))
        .sorted()
        .map(update.index()::quotient)
        .filter(row -> !Dependence.has(dependence.of(row), levels.getLast().axis()))
        .findFirst()
        .orElse(null);
  }
}
