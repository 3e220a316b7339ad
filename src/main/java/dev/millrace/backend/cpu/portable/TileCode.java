package dev.millrace.backend.cpu.portable;

import dev.millrace.compiler.kernel.Body;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Store;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collection;
import java.util.List;
import java.util.function.Function;

/**
 * Turns a body with flat indices into steps. Each node runs as seldom as its axes allow, and on one
 * lane if it is the same in all of them.
 */
final class TileCode {
  /** When a node runs. */
  enum Level {
    ONCE,
    EACH_PARALLEL_TILE,
    EACH_REDUCED_TILE,
    AFTER_REDUCTIONS
  }

  private static final int KEPT = Integer.MAX_VALUE;

  private final Body body;
  private final Tiling tiling;
  private final Registers registers;
  private final Function<Node, TileRegister> given;
  private final BitSet needed;
  private final BitSet[] axes;
  private final Level[] levels;
  private final int[] lastUses;
  private final TileRegister[] locations;
  private final BitSet uniform = new BitSet();
  private final BitSet neededInAllLanes = new BitSet();

  /**
   * Analyses a body.
   *
   * @param roots the values that stay in their registers
   * @param tiling the one whose axes the lanes run along
   * @param given the register of each {@code Argument} and {@code Reduced}
   */
  TileCode(
      Body body,
      Collection<NodeValue> roots,
      Tiling tiling,
      int parallelRank,
      Registers registers,
      Function<Node, TileRegister> given) {
    int size = body.nodes().size();
    this.body = body;
    this.tiling = tiling;
    this.registers = registers;
    this.given = given;
    this.needed = body.needed(roots);
    this.axes = new BitSet[size];
    this.levels = new Level[size];
    this.lastUses = new int[size];
    this.locations = new TileRegister[size];
    needed.stream().forEach(id -> analyse(id, parallelRank));
    for (NodeValue root : roots) {
      lastUses[root.id()] = KEPT;
      neededInAllLanes.set(root.id());
    }
  }

  /** The steps of one level. Levels must be asked for in their order. */
  List<TileStep> steps(Level level) {
    List<TileStep> steps = new ArrayList<>();
    for (int id = needed.nextSetBit(0); id >= 0; id = needed.nextSetBit(id + 1)) {
      Node node = body.nodes().get(id);
      if (levels[id] != level) {
        continue;
      }
      if (isGiven(node)) {
        locations[id] = given.apply(node);
        continue;
      }
      locations[id] = registers.take(node.type());
      TileStep step = step(node, locations[id]);
      steps.add(uniform.get(id) ? onOneLane(step, id) : step);
      for (NodeValue input : node.inputs().stream().distinct().toList()) {
        if (lastUses[input.id()] == id) {
          registers.release(register(input));
        }
      }
    }
    return steps;
  }

  TileRegister register(NodeValue value) {
    return locations[value.id()];
  }

  boolean isUniform(NodeValue value) {
    return uniform.get(value.id());
  }

  TileAccess access(Store store) {
    return new TileAccess(store.operand(), store.storage(), index(store.index()));
  }

  List<TileStep> stores(List<Store> stores) {
    return stores.stream().map(store -> access(store).storeFrom(register(store.value()))).toList();
  }

  private void analyse(int id, int parallelRank) {
    Node node = body.nodes().get(id);
    BitSet own = new BitSet();
    if (node instanceof Node.Indexed indexed) {
      for (Index.Term term : indexed.index().terms()) {
        if (term.atom() instanceof Index.Axis axis) {
          own.set(axis.number());
        }
      }
    }
    List<NodeValue> inputs = node.inputs();
    boolean late = isGiven(node);
    for (NodeValue input : inputs) {
      own.or(axes[input.id()]);
      late |= levels[input.id()] == Level.AFTER_REDUCTIONS;
    }
    axes[id] = own;
    levels[id] =
        late
            ? Level.AFTER_REDUCTIONS
            : own.length() > parallelRank
                ? Level.EACH_REDUCED_TILE
                : own.stream().allMatch(tiling::isAlikeInAllTiles)
                    ? Level.ONCE
                    : Level.EACH_PARALLEL_TILE;
    uniform.set(id, !late && !tiling.varies(own));
    lastUses[id] = isGiven(node) ? KEPT : id;
    for (NodeValue input : inputs) {
      boolean kept = lastUses[input.id()] == KEPT || levels[input.id()] != levels[id];
      lastUses[input.id()] = kept ? KEPT : id;
      if (!uniform.get(id) && !(node instanceof Node.Indexed)) {
        neededInAllLanes.set(input.id());
      }
    }
  }

  private static boolean isGiven(Node node) {
    return node instanceof Node.Argument || node instanceof Node.Reduced;
  }

  private TileStep onOneLane(TileStep step, int id) {
    TileRegister register = locations[id];
    int end = neededInAllLanes.get(id) ? tiling.lanes() : 1;
    return (frame, _) -> {
      step.run(frame, 1);
      frame.fill(register, 1, end, frame.get(register, 0));
    };
  }

  private TileStep step(Node node, TileRegister result) {
    return switch (node) {
      case Node.Constant constant ->
          (frame, lanes) -> frame.fill(result, 0, lanes, constant.bits());
      case Node.Apply apply ->
          primitives(apply, result).step(isUniform(apply.arguments().getLast()));
      case Node.Rarely rarely ->
          primitives(rarely.slow(), result)
              .rarely(register(rarely.condition()), register(rarely.otherwise()));
      case Node.IndexValue value -> index(value.index()).valuesTo(result);
      case Node.Load load ->
          new TileAccess(load.operand(), load.storage(), index(load.index()))
              .loadTo(result, load.limit());
      case Node.InRange test -> index(test.index()).testTo(result, test.limit());
      case Node.Argument _, Node.Reduced _ ->
          throw new IllegalArgumentException(node + " has no step");
    };
  }

  private Primitives primitives(Node.Apply apply, TileRegister result) {
    return new Primitives(
        apply.op(), result, apply.arguments().stream().map(this::register).toList());
  }

  private TileIndex index(Index index) {
    return !index.isAffine() && index.terms().getLast().atom() instanceof Index.Dynamic dynamic
        ? new TileIndex(index, tiling, register(dynamic.value()), axes[dynamic.value().id()])
        : new TileIndex(index, tiling, null, new BitSet());
  }
}
