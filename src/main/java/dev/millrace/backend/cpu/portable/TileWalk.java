package dev.millrace.backend.cpu.portable;

import dev.millrace.backend.cpu.math.MathExpansion;
import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.BodyCopy;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Reduction;
import dev.millrace.compiler.kernel.Store;
import java.util.BitSet;
import java.util.List;

/** A loop, run one tile of its parallel axes after another. */
abstract sealed class TileWalk permits TiledLoop, FoldedRows {
  /** About what folding the lanes costs, counted in points. */
  private static final int MIN_FOLDED_POINTS = 32;

  /** Tiles the box of the given extents, which a row group makes smaller than the loop's own. */
  static TileWalk of(Loop original, List<Long> extents, boolean vectors) {
    Loop loop = flatten(MathExpansion.expand(original), vectors);
    if (vectors && FoldedRows.suits(loop) && liesAlongReducedAxes(loop)) {
      return new FoldedRows(loop, extents);
    }
    boolean foldsLanes = reducedPoints(loop) >= MIN_FOLDED_POINTS && liesAlongReducedAxes(loop);
    return new TiledLoop(loop, extents, foldsLanes, vectors);
  }

  static long reducedPoints(Loop loop) {
    return loop.extents().stream().skip(loop.parallelRank()).reduce(1L, Math::multiplyExact);
  }

  /** The inputs of reductions that are read before anything is written. */
  static List<NodeValue> readBeforeWrites(Loop loop) {
    BitSet late = loop.body().needed(BodyCopy.inputsOf(loop.results()));
    return loop.reductions().stream()
        .flatMap(reduction -> reduction.inputs().stream())
        .filter(input -> loop.stores().isEmpty() && !late.get(input.id()))
        .toList();
  }

  abstract Tiling parallel();

  /** The estimated time for all of the loop. */
  abstract double nanos();

  /** Prepares a frame for any number of tiles. */
  abstract void begin(TileFrame frame);

  abstract void runTile(TileFrame frame, int lanes);

  final long tiles() {
    return parallel().tiles();
  }

  final void run(TileFrame frame, long fromTile, long toTile) {
    begin(frame);
    for (long tile = fromTile; tile < toTile && !frame.isCancelled(); tile++) {
      runTile(frame, parallel().seek(tile, frame.position()));
    }
  }

  /** Runs the box with its first axis moved to start at {@code fromRow}, and cut off. */
  final void runRows(TileFrame frame, long fromRow, long toRow) {
    begin(frame);
    Tiling parallel = parallel();
    long[] position = frame.position();
    long rowLanes = parallel.lanes() / parallel.span(0);
    for (long tile = 0, tiles = tiles(); tile < tiles && !frame.isCancelled(); tile++) {
      int lanes = parallel.seek(tile, position);
      position[0] += fromRow;
      if (position[0] >= toRow) {
        break;
      }
      runTile(frame, (int) Math.min(lanes, (toRow - position[0]) * rowLanes));
    }
  }

  private static boolean liesAlongReducedAxes(Loop loop) {
    return loop.reductions().stream().allMatch(Reduction::reorderable)
        && (loop.points() / reducedPoints(loop) < MIN_FOLDED_POINTS
            || adjacentLoads(loop, loop.rank() - 1)
                >= adjacentLoads(loop, loop.parallelRank() - 1));
  }

  /** How many loads in the innermost loop step to the next element along an axis. */
  private static long adjacentLoads(Loop loop, int axis) {
    return loop.loads().stream()
        .map(Node.Load::index)
        .filter(index -> index.stride(loop.rank() - 1) != 0 && index.stride(axis) == 1)
        .count();
  }

  private static Loop flatten(Loop loop, boolean vectors) {
    BodyBuilder body = new BodyBuilder();
    FlatIndices indices = new FlatIndices(body);
    BodyCopy copy =
        new BodyCopy(
            loop.body(),
            loop.roots(),
            Index::of,
            node -> indices.add(vectors ? node : Clamps.asExtreme(body, node)));
    List<Store> stores = loop.stores().stream().map(copy::of).map(indices::flatten).toList();
    List<Store> results = loop.results().stream().map(copy::of).map(indices::flatten).toList();
    List<Reduction> reductions = loop.reductions().stream().map(copy::of).toList();
    return new Loop(loop.extents(), loop.parallelRank(), body.build(), stores, reductions, results);
  }
}
