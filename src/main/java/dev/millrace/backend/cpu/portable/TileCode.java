package dev.millrace.backend.cpu.portable;

import dev.millrace.backend.cpu.vector.LaneKernels;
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
import org.jspecify.annotations.Nullable;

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

  /**
   * What all the code of one kernel shares.
   *
   * @param vectors whether its loops may use the Vector API
   */
  record Context(Registers registers, boolean vectors) {}

  /** Where a step is to leave a whole tile. */
  @FunctionalInterface
  interface Destination {
    long address(TileFrame frame, int lanes);
  }

  private static final int KEPT = Integer.MAX_VALUE;

  private final Body body;
  private final Tiling tiling;
  private final Registers registers;
  private final Function<Node, TileRegister> given;
  private final BitSet needed;
  private final BitSet[] axes;
  private final Level[] levels;
  private final int[] uses;
  private final int[] lastUses;
  private final TileRegister[] locations;
  private final LaneKernels.@Nullable Match[] matches;
  private final BitSet uniform = new BitSet();

  /** The values that are read after something may have been stored. */
  private final BitSet readLate = new BitSet();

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
      Context context,
      Function<Node, TileRegister> given) {
    int size = body.nodes().size();
    this.body = body;
    this.tiling = tiling;
    this.registers = context.registers();
    this.given = given;
    this.needed = body.needed(roots);
    this.axes = new BitSet[size];
    this.levels = new Level[size];
    this.uses = new int[size];
    this.lastUses = new int[size];
    this.locations = new TileRegister[size];
    this.matches = new LaneKernels.Match[size];
    needed.stream().forEach(id -> analyse(id, parallelRank));
    roots.forEach(root -> uses[root.id()] = KEPT);
    for (int id = size - 1; id >= 0 && context.vectors(); id = needed.previousSetBit(id - 1)) {
      match(id);
    }
    needed.and(stillNeeded(roots));
    needed.stream().forEach(this::noteUses);
    for (NodeValue root : roots) {
      lastUses[root.id()] = KEPT;
      readLate.set(root.id());
    }
  }

  /**
   * Lets loads stay where they lie though they are roots, since nothing is stored before their use.
   */
  void allowViewsOf(Collection<NodeValue> roots) {
    roots.forEach(root -> readLate.clear(root.id()));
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
      steps.add(define(id, node));
      for (NodeValue input : inputs(id).stream().distinct().toList()) {
        if (lastUses[input.id()] == id) {
          registers.release(register(input));
        }
      }
    }
    return steps;
  }

  /**
   * The steps of a level and then some stores.
   *
   * @param isFinal whether nothing reads the stored values afterwards
   */
  TileStep stepsAndStores(Level level, List<Store> stores, boolean isFinal) {
    List<TileStep> steps = steps(level);
    List<TileStep> copies = stores(stores);
    if (isFinal && stores.size() == 1 && access(stores.getFirst()).isInPlace()) {
      Store store = stores.getFirst();
      deliver(steps, level, store.value(), access(store)::start, copies.getFirst());
    } else {
      steps.addAll(copies);
    }
    return TileStep.sequence(steps);
  }

  /**
   * Adds a step that copies a value to its destination. But if the last of a level's steps computes
   * that value, it writes there itself wherever a tile is whole vectors.
   */
  void deliver(
      List<TileStep> steps, Level level, NodeValue value, Destination destination, TileStep copy) {
    boolean isLast =
        levels[value.id()] == level
            && body.node(value) instanceof Node.Apply
            && !isUniform(value)
            && needed.stream().noneMatch(id -> id > value.id() && levels[id] == level);
    if (!isLast) {
      steps.add(copy);
      return;
    }
    TileStep last = steps.removeLast();
    TileRegister register = register(value);
    steps.add(
        (frame, lanes) -> {
          if (lanes % Registers.VECTOR_LANES == 0) {
            frame.aim(register, destination.address(frame, lanes));
            last.run(frame, lanes);
            frame.home(register);
          } else {
            last.run(frame, lanes);
            copy.run(frame, lanes);
          }
        });
  }

  /** The steps that run for each tile, and are more than one lane. */
  long wideSteps() {
    return needed.stream().filter(id -> levels[id] != Level.ONCE && !uniform.get(id)).count();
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
    boolean late = isGiven(node);
    for (NodeValue input : node.inputs().stream().distinct().toList()) {
      own.or(axes[input.id()]);
      late |= levels[input.id()] == Level.AFTER_REDUCTIONS;
      uses[input.id()]++;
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
  }

  /** Finds a node's vector loop, and drops the nodes that this computes along the way. */
  private void match(int id) {
    if (needed.get(id) && body.nodes().get(id) instanceof Node.Apply apply) {
      LaneKernels.Match match =
          LaneKernels.match(
              body,
              apply,
              (value, users) ->
                  uses[value.id()] == users
                      && levels[value.id()] == levels[id]
                      && isUniform(value) == uniform.get(id));
      matches[id] = match;
      if (match != null) {
        match.absorbed().forEach(value -> needed.clear(value.id()));
      }
    }
  }

  /** A polynomial carries its own constants. */
  private BitSet stillNeeded(Collection<NodeValue> roots) {
    BitSet reached = new BitSet();
    roots.forEach(root -> reached.set(root.id()));
    for (int id = reached.length() - 1; id >= 0; id = reached.previousSetBit(id - 1)) {
      inputs(id).forEach(input -> reached.set(input.id()));
    }
    return reached;
  }

  private void noteUses(int id) {
    lastUses[id] = isGiven(body.nodes().get(id)) ? KEPT : id;
    for (NodeValue input : inputs(id)) {
      boolean kept = lastUses[input.id()] == KEPT || levels[input.id()] != levels[id];
      lastUses[input.id()] = kept ? KEPT : id;
      if (levels[id] == Level.AFTER_REDUCTIONS) {
        readLate.set(input.id());
      }
    }
  }

  private List<NodeValue> inputs(int id) {
    LaneKernels.Match match = matches[id];
    return match != null ? match.operands() : body.nodes().get(id).inputs();
  }

  private static boolean isGiven(Node node) {
    return node instanceof Node.Argument || node instanceof Node.Reduced;
  }

  private TileStep define(int id, Node node) {
    if (uniform.get(id)) {
      TileRegister register = registers.take(node.type(), Registers.Use.UNIFORM);
      locations[id] = register;
      TileStep step = step(id, register);
      return node instanceof Node.Constant
          ? step
          : (frame, _) -> {
            step.run(frame, 1);
            frame.fill(register, 0, 1, frame.get(register, 0));
          };
    }
    if (node instanceof Node.Load load
        && !load.mayStray()
        && !readLate.get(id)
        && access(load).isInPlace()) {
      TileAccess access = access(load);
      TileRegister view = registers.take(node.type(), Registers.Use.VIEW);
      locations[id] = view;
      return (frame, lanes) -> frame.aim(view, access.start(frame, lanes));
    }
    locations[id] = registers.take(node.type(), Registers.Use.LANES);
    return step(id, locations[id]);
  }

  private TileStep step(int id, TileRegister result) {
    LaneKernels.Match match = matches[id];
    if (match != null) {
      return new VectorStep(
          match.kernel(), result, match.operands().stream().map(this::register).toList());
    }
    Node node = body.nodes().get(id);
    return switch (node) {
      case Node.Constant constant -> (frame, _) -> frame.fill(result, 0, 1, constant.bits());
      case Node.Apply apply -> primitives(apply, result).step();
      case Node.Rarely rarely ->
          primitives(rarely.slow(), result)
              .rarely(register(rarely.condition()), register(rarely.otherwise()));
      case Node.IndexValue value -> index(value.index()).valuesTo(result);
      case Node.Load load -> access(load).loadTo(result, load.limit());
      case Node.InRange test -> index(test.index()).testTo(result, test.limit());
      case Node.Argument _, Node.Reduced _ ->
          throw new IllegalArgumentException(node + " has no step");
    };
  }

  private TileAccess access(Node.Load load) {
    return new TileAccess(load.operand(), load.storage(), index(load.index()));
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
