package dev.millrace.backend.cpu.portable;

import dev.millrace.backend.cpu.portable.NodeSchedule.Level;
import dev.millrace.backend.cpu.vector.LaneKernels;
import dev.millrace.backend.cpu.vector.RowFold;
import dev.millrace.compiler.kernel.BodyCopy;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Reduction;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;

/**
 * A loop with short reductions of one operation each, such as the rows of a softmax. A tile has
 * several whole rows, which are computed like a map and then each folded into one lane of the
 * totals. So no step runs for a single row.
 */
final class FoldedRows extends TileWalk {
  private static final int MIN_POINTS = 8;

  private final Tiling parallel;
  private final int points;
  private final long[] layout;
  private final double nanos;
  private final TileStep once;
  private final TileStep eachTile;

  FoldedRows(Loop loop, List<Long> extents) {
    points = (int) reducedPoints(loop);
    parallel = new Tiling(extents, 0, 0, loop.parallelRank(), Tiling.mostLanes(points) / points);
    Tiling wide = new Tiling(extents, 0, 0, loop.rank(), (long) parallel.lanes() * points);
    TileCode.Context context = new TileCode.Context(new Registers(wide.lanes()), true);
    List<TileRegister> totals = new ArrayList<>();
    List<NodeValue> roots = BodyCopy.inputsOf(loop.stores());
    for (Reduction reduction : loop.reductions()) {
      roots.addAll(List.of(reduction.initial().getFirst(), reduction.inputs().getFirst()));
      totals.add(context.registers().fresh(roots.getLast().type(), Registers.Use.LANES));
    }
    Function<Node, TileRegister> given = node -> totals.get(((Node.Reduced) node).reduction());
    TileCode rows = new TileCode(loop.body(), roots, wide, loop.rank(), context, given);
    TileCode results =
        new TileCode(
            loop.body(), BodyCopy.inputsOf(loop.results()), parallel, loop.rank(), context, given);
    rows.allowViewsOf(readBeforeWrites(loop));
    once =
        TileStep.sequence(
            List.of(
                onRows(TileStep.sequence(rows.steps(Level.ONCE))),
                TileStep.sequence(results.steps(Level.ONCE))));
    List<TileStep> steps = results.steps(Level.EACH_PARALLEL_TILE);
    steps.add(onRows(rows.stepsAndStores(Level.EACH_PARALLEL_TILE, loop.stores(), false)));
    for (int r = 0; r < totals.size(); r++) {
      steps.add(fold(loop.reductions().get(r), rows, totals.get(r)));
    }
    steps.add(results.stepsAndStores(Level.AFTER_REDUCTIONS, loop.results(), true));
    eachTile = TileStep.sequence(steps);
    layout = context.registers().layout();
    nanos = PortableKernels.nanos(rows, loop.points(), wide, true);
  }

  static boolean suits(Loop loop) {
    return loop.parallelRank() > 0
        && reducedPoints(loop) >= MIN_POINTS
        && reducedPoints(loop) <= TileFrame.LANES
        && loop.reductions().stream().allMatch(it -> LaneKernels.fold(it.combiner()) != null);
  }

  @Override
  Tiling parallel() {
    return parallel;
  }

  @Override
  double nanos() {
    return nanos;
  }

  @Override
  void begin(TileFrame frame) {
    frame.begin(layout, parallel.rank());
    once.run(frame, parallel.lanes());
  }

  @Override
  void runTile(TileFrame frame, int lanes) {
    eachTile.run(frame, lanes);
  }

  private TileStep onRows(TileStep step) {
    return (frame, rows) -> step.run(frame, rows * points);
  }

  private TileStep fold(Reduction reduction, TileCode code, TileRegister totals) {
    RowFold fold = Objects.requireNonNull(LaneKernels.fold(reduction.combiner()));
    TileRegister initial = code.register(reduction.initial().getFirst());
    TileRegister input = code.register(reduction.inputs().getFirst());
    return (frame, rows) ->
        fold.run(frame.at(totals), frame.at(initial), frame.at(input), input.mask(), rows, points);
  }
}
