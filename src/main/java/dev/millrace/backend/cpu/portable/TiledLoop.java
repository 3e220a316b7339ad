package dev.millrace.backend.cpu.portable;

import dev.millrace.backend.cpu.math.MathExpansion;
import dev.millrace.backend.cpu.portable.TileCode.Level;
import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.BodyCopy;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.Reduction;
import dev.millrace.compiler.kernel.Store;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * A loop, run tile by tile. The lanes run along the parallel axes, unless its data lies along the
 * reduced ones: then a parallel tile is one point, and the lanes are folded at its end.
 */
final class TiledLoop {
  /** About what folding the lanes costs, counted in points. */
  private static final int MIN_FOLDED_POINTS = 32;

  /**
   * A loop with fewer parallel tiles divides its reductions into parts, to have this many units.
   */
  private static final int WANTED_UNITS = 64;

  private static final int MIN_TILES_PER_PART = 64;

  private final Tiling parallel;
  private final Tiling reduced;
  private final long reducedTiles;
  private final long parts;
  private final boolean foldsLanes;
  private final int registerLimit;
  private final double nanos;
  private final TileStep once;
  private final TileStep eachParallelTile;
  private final TileStep eachReducedTile;
  private final TileStep afterReductions;
  private final Accumulators[] reductions;

  /** Tiles the box of the given extents, which a row group makes smaller than the loop's own. */
  TiledLoop(Loop original, List<Long> extents) {
    Loop loop = flatten(MathExpansion.expand(original));
    int split = loop.parallelRank();
    this.foldsLanes = liesAlongReducedAxes(loop);
    this.parallel = new Tiling(extents, 0, foldsLanes ? split : 0, split);
    this.reduced = new Tiling(extents, split, foldsLanes ? split : loop.rank(), loop.rank());
    this.reducedTiles = reduced.tiles();
    this.parts =
        loop.reductions().stream().allMatch(Reduction::reorderable)
            ? Math.max(
                1, Math.min(WANTED_UNITS / parallel.tiles(), reducedTiles / MIN_TILES_PER_PART))
            : 1;
    this.reductions = new Accumulators[loop.reductions().size()];
    Tiling wide = foldsLanes ? reduced : parallel;
    Registers registers = new Registers();
    TileCode code = new TileCode(loop.body(), loop.roots(), wide, split, registers, this::total);
    this.once = TileStep.sequence(code.steps(Level.ONCE));
    this.eachParallelTile = TileStep.sequence(code.steps(Level.EACH_PARALLEL_TILE));
    this.eachReducedTile = withStores(code, Level.EACH_REDUCED_TILE, loop.stores());
    for (int r = 0; r < reductions.length; r++) {
      reductions[r] =
          new Accumulators(loop.reductions().get(r), reducedTiles, code, wide, registers);
    }
    this.afterReductions = withStores(code, Level.AFTER_REDUCTIONS, loop.results());
    this.registerLimit = registers.limit();
    this.nanos = PortableKernels.nanos(loop.body(), loop.points(), wide);
  }

  long tiles() {
    return parallel.tiles();
  }

  /** Into how many parts the reductions of each tile are worth dividing. */
  long parts() {
    return parts;
  }

  /** The room for the totals of one part. */
  long partBytes() {
    long bytes = 0;
    for (Accumulators reduction : reductions) {
      bytes += reduction.bytes(parallel.lanes());
    }
    return bytes;
  }

  /** The estimated time for all of the loop. */
  double nanos() {
    return nanos;
  }

  void run(TileFrame frame, long fromTile, long toTile) {
    begin(frame);
    for (long tile = fromTile; tile < toTile && !frame.isCancelled(); tile++) {
      runTile(frame, parallel.seek(tile, frame.position()));
    }
  }

  /** Reduces some parts, counted over all tiles, and saves their totals. */
  void runParts(TileFrame frame, long fromPart, long toPart, long workspace) {
    begin(frame);
    for (long unit = fromPart; unit < toPart; unit++) {
      int lanes = parallel.seek(unit / parts, frame.position());
      long part = unit % parts;
      reduce(frame, lanes, reducedTiles * part / parts, reducedTiles * (part + 1) / parts);
      long address = workspace + unit * partBytes();
      for (Accumulators reduction : reductions) {
        reduction.save(frame, lanes, address);
        address += reduction.bytes(lanes);
      }
    }
  }

  /** Ends some tiles whose parts have all run. */
  void joinParts(TileFrame frame, long fromTile, long toTile, long workspace) {
    begin(frame);
    for (long tile = fromTile; tile < toTile && !frame.isCancelled(); tile++) {
      int lanes = parallel.seek(tile, frame.position());
      reduce(frame, lanes, 0, 0);
      for (long unit = tile * parts; unit < (tile + 1) * parts; unit++) {
        long address = workspace + unit * partBytes();
        for (Accumulators reduction : reductions) {
          reduction.absorb(frame, lanes, address);
          address += reduction.bytes(lanes);
        }
      }
      afterReductions.run(frame, lanes);
    }
  }

  /** Runs the box with its first axis moved to start at {@code fromRow}, and cut off. */
  void runRows(TileFrame frame, long fromRow, long toRow) {
    begin(frame);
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

  private void begin(TileFrame frame) {
    frame.reserve(registerLimit, parallel.rank());
    Arrays.fill(frame.position(), 0);
    once.run(frame, parallel.lanes());
  }

  private void runTile(TileFrame frame, int lanes) {
    reduce(frame, lanes, 0, reducedTiles);
    afterReductions.run(frame, lanes);
  }

  private void reduce(TileFrame frame, int parallelLanes, long fromTile, long toTile) {
    int width = foldsLanes ? reduced.lanes() : parallelLanes;
    eachParallelTile.run(frame, parallelLanes);
    for (Accumulators reduction : reductions) {
      reduction.start(frame, width);
    }
    for (long tile = fromTile; tile < toTile && !frame.isCancelled(); tile++) {
      int lanes = reduced.seek(tile, frame.position()) * parallelLanes;
      eachReducedTile.run(frame, lanes);
      for (Accumulators reduction : reductions) {
        reduction.add(frame, lanes, width, tile - fromTile + 1);
      }
    }
    for (Accumulators reduction : reductions) {
      reduction.finish(frame, width);
      if (foldsLanes) {
        reduction.foldLanes(frame, width);
      }
    }
  }

  private TileRegister total(Node node) {
    Node.Reduced total = (Node.Reduced) node;
    return reductions[total.reduction()].total(total.position());
  }

  private static TileStep withStores(TileCode code, Level level, List<Store> stores) {
    List<TileStep> steps = new ArrayList<>(code.steps(level));
    steps.addAll(code.stores(stores));
    return TileStep.sequence(steps);
  }

  private static boolean liesAlongReducedAxes(Loop loop) {
    int split = loop.parallelRank();
    long parallelPoints = loop.extents().stream().limit(split).reduce(1L, Math::multiplyExact);
    long reducedPoints = loop.points() / parallelPoints;
    if (reducedPoints < MIN_FOLDED_POINTS
        || !loop.reductions().stream().allMatch(Reduction::reorderable)) {
      return false;
    }
    return parallelPoints < MIN_FOLDED_POINTS
        || adjacentLoads(loop, loop.rank() - 1) >= adjacentLoads(loop, split - 1);
  }

  /** How many loads in the innermost loop step to the next element along an axis. */
  private static long adjacentLoads(Loop loop, int axis) {
    return loop.loads().stream()
        .map(Node.Load::index)
        .filter(index -> index.stride(loop.rank() - 1) != 0 && index.stride(axis) == 1)
        .count();
  }

  private static Loop flatten(Loop loop) {
    BodyBuilder body = new BodyBuilder();
    FlatIndices indices = new FlatIndices(body);
    BodyCopy copy =
        new BodyCopy(
            loop.body(),
            loop.roots(),
            Index::of,
            node -> indices.add(Clamps.asExtreme(body, node)));
    List<Store> stores = loop.stores().stream().map(copy::of).map(indices::flatten).toList();
    List<Store> results = loop.results().stream().map(copy::of).map(indices::flatten).toList();
    List<Reduction> reductions = loop.reductions().stream().map(copy::of).toList();
    return new Loop(loop.extents(), loop.parallelRank(), body.build(), stores, reductions, results);
  }
}
