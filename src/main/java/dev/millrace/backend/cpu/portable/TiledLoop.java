package dev.millrace.backend.cpu.portable;

import dev.millrace.backend.cpu.portable.NodeSchedule.Level;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.Reduction;
import java.util.List;

/**
 * A loop, run tile by tile. The lanes run along the parallel axes, unless its data lies along the
 * reduced ones: then a parallel tile is one point, and the lanes are folded at its end.
 */
final class TiledLoop extends TileWalk {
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
  private final long[] layout;
  private final double nanos;
  private final TileStep once;
  private final TileStep eachParallelTile;
  private final TileStep eachReducedTile;
  private final TileStep afterReductions;
  private final Accumulators[] reductions;

  TiledLoop(Loop loop, List<Long> extents, boolean foldsLanes, boolean vectors) {
    int split = loop.parallelRank();
    this.foldsLanes = foldsLanes;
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
    TileCode.Context context = new TileCode.Context(new Registers(wide.lanes()), vectors);
    TileCode code = new TileCode(loop.body(), loop.roots(), wide, split, context, this::total);
    code.allowViewsOf(readBeforeWrites(loop));
    this.once = TileStep.sequence(code.steps(Level.ONCE));
    if (split == loop.rank() && reductions.length == 0 && loop.results().isEmpty()) {
      this.eachParallelTile = code.stepsAndStores(Level.EACH_PARALLEL_TILE, loop.stores(), true);
      this.eachReducedTile = TileStep.sequence(List.of());
    } else {
      this.eachParallelTile = TileStep.sequence(code.steps(Level.EACH_PARALLEL_TILE));
      this.eachReducedTile = code.stepsAndStores(Level.EACH_REDUCED_TILE, loop.stores(), false);
    }
    for (int r = 0; r < reductions.length; r++) {
      reductions[r] = new Accumulators(loop.reductions().get(r), reducedTiles, code, wide, context);
    }
    this.afterReductions = code.stepsAndStores(Level.AFTER_REDUCTIONS, loop.results(), true);
    this.layout = context.registers().layout();
    this.nanos = PortableKernels.nanos(code, loop.points(), wide, vectors);
  }

  @Override
  Tiling parallel() {
    return parallel;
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

  @Override
  double nanos() {
    return nanos;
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

  @Override
  void begin(TileFrame frame) {
    frame.begin(layout, parallel.rank());
    once.run(frame, parallel.lanes());
  }

  @Override
  void runTile(TileFrame frame, int lanes) {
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
}
