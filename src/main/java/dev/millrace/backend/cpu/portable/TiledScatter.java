package dev.millrace.backend.cpu.portable;

import dev.millrace.backend.cpu.math.MathExpansion;
import dev.millrace.backend.cpu.portable.NodeSchedule.Level;
import dev.millrace.compiler.kernel.Body;
import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.BodyCopy;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Scatter;
import dev.millrace.compiler.kernel.Store;
import java.util.ArrayList;
import java.util.List;

/**
 * A scatter, run tile by tile in order. Where the innermost axes cannot collide, a tile lies along
 * them and is combined at once. Otherwise only its updates are computed together.
 */
final class TiledScatter {
  private static final int MIN_COMBINED_LANES = 16;

  private final Tiling tiling;
  private final long units;
  private final long[] layout;
  private final double nanos;
  private final TileStep once;
  private final TileStep eachTile;

  TiledScatter(Scatter original, boolean vectors) {
    Scatter scatter = MathExpansion.expand(original);
    List<Long> extents = scatter.extents();
    int rank = extents.size();
    int independent = rank;
    while (scatter.independentAxes().contains(independent - 1)) {
      independent--;
    }
    // A tile along a unit axis would seem to read the same targets each time, and read them once.
    while (independent < rank && extents.get(independent) == 1) {
      independent++;
    }
    Tiling apart = new Tiling(extents, 0, independent, rank);
    boolean atOnce = apart.lanes() >= MIN_COMBINED_LANES && hasUniformGuard(scatter, apart);
    this.tiling = atOnce ? apart : new Tiling(extents, 0, 0, rank);
    this.units =
        scatter.independentAxes().contains(0)
            ? Math.ceilDiv(extents.getFirst(), tiling.span(0))
            : 1;

    BodyBuilder builder = new BodyBuilder();
    FlatIndices indices = new FlatIndices(builder);
    BodyCopy copy =
        new BodyCopy(
            scatter.body(), roots(scatter.updates(), scatter.guard()), Index::of, indices::add);
    List<Store> updates = scatter.updates().stream().map(copy::of).map(indices::flatten).toList();
    List<Store> stores = atOnce ? combined(scatter, updates, builder) : updates;
    NodeValue guard = copy.of(scatter.guard());
    Body body = builder.build();
    Registers registers = new Registers(tiling.lanes());
    TileCode code =
        code(body, roots(stores, guard), tiling, new TileCode.Context(registers, vectors));
    this.once = TileStep.sequence(code.steps(Level.ONCE));
    List<TileStep> steps = new ArrayList<>(code.steps(Level.EACH_PARALLEL_TILE));
    steps.add(
        atOnce
            ? guarded(code.register(guard), TileStep.sequence(code.stores(stores)))
            : new LaneUpdates(scatter.combiner(), updates, guard, code));
    this.eachTile = TileStep.sequence(steps);
    this.layout = registers.layout();
    this.nanos = PortableKernels.nanos(code, tiling.tiles() * tiling.lanes(), tiling, vectors);
  }

  /** How many parts of the work cannot collide with each other. */
  long units() {
    return units;
  }

  double nanos() {
    return nanos;
  }

  void run(TileFrame frame, long fromUnit, long toUnit) {
    frame.begin(layout, tiling.rank());
    once.run(frame, tiling.lanes());
    long tilesPerUnit = tiling.tiles() / units;
    for (long tile = fromUnit * tilesPerUnit;
        tile < toUnit * tilesPerUnit && !frame.isCancelled();
        tile++) {
      eachTile.run(frame, tiling.seek(tile, frame.position()));
    }
  }

  private static boolean hasUniformGuard(Scatter scatter, Tiling tiling) {
    BodyBuilder body = new BodyBuilder();
    NodeValue guard =
        new BodyCopy(
                scatter.body(), List.of(scatter.guard()), Index::of, new FlatIndices(body)::add)
            .of(scatter.guard());
    TileCode.Context unused = new TileCode.Context(new Registers(tiling.lanes()), false);
    return code(body.build(), List.of(guard), tiling, unused).isUniform(guard);
  }

  /** Stores of the combiner's results, with its code added to the body. */
  private static List<Store> combined(Scatter scatter, List<Store> updates, BodyBuilder body) {
    List<NodeValue> arguments = new ArrayList<>();
    for (Store update : updates) {
      arguments.add(
          body.add(
              new Node.Load(update.operand(), update.storage(), update.index(), Long.MAX_VALUE)));
    }
    updates.forEach(update -> arguments.add(update.value()));
    List<Store> stores = new ArrayList<>();
    for (NodeValue result : scatter.combiner().inline(body, arguments)) {
      Store update = updates.get(stores.size());
      stores.add(new Store(update.operand(), update.storage(), update.index(), result));
    }
    return stores;
  }

  private static TileStep guarded(TileRegister guard, TileStep step) {
    return (frame, lanes) -> {
      if (frame.get(guard, 0) != 0) {
        step.run(frame, lanes);
      }
    };
  }

  private static List<NodeValue> roots(List<Store> stores, NodeValue guard) {
    List<NodeValue> roots = BodyCopy.inputsOf(stores);
    roots.add(guard);
    return roots;
  }

  private static TileCode code(
      Body body, List<NodeValue> roots, Tiling tiling, TileCode.Context context) {
    return new TileCode(
        body,
        roots,
        tiling,
        tiling.rank(),
        context,
        node -> {
          throw new IllegalArgumentException("a scatter cannot read " + node);
        });
  }
}
