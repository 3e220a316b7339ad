package dev.millrace.backend.cpu.portable;

import dev.millrace.backend.cpu.arrays.ArrayLoops;
import dev.millrace.backend.cpu.vector.LaneKernels;
import dev.millrace.compiler.kernel.Body;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import java.util.BitSet;
import java.util.Collection;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * When each node of a body runs, by which loop, and where its value is kept for how long. A node
 * runs as seldom as its axes allow, and on one lane if it is the same in all of them.
 */
final class NodeSchedule {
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
  private final BitSet needed;
  private final BitSet[] axes;
  private final Level[] levels;
  private final int[] uses;
  private final int[] lastUses;
  private final LaneKernels.@Nullable Match[] matches;
  private final BitSet uniform = new BitSet();

  /** The values that are read after something may have been stored. */
  private final BitSet readLate = new BitSet();

  /** The values that something other than a loop over arrays reads. */
  private final BitSet readByAddress = new BitSet();

  /**
   * @param roots the values that stay in their registers
   * @param tiling the one whose axes the lanes run along
   */
  NodeSchedule(
      Body body, Collection<NodeValue> roots, Tiling tiling, int parallelRank, boolean vectors) {
    int size = body.nodes().size();
    this.body = body;
    this.tiling = tiling;
    this.needed = body.needed(roots);
    this.axes = new BitSet[size];
    this.levels = new Level[size];
    this.uses = new int[size];
    this.lastUses = new int[size];
    this.matches = new LaneKernels.Match[size];
    needed.stream().forEach(id -> analyse(id, parallelRank));
    roots.forEach(root -> uses[root.id()] = KEPT);
    for (int id = size - 1; id >= 0 && vectors; id = needed.previousSetBit(id - 1)) {
      findMatch(id);
    }
    needed.and(stillNeeded(roots));
    needed.stream().forEach(this::noteUses);
    for (NodeValue root : roots) {
      lastUses[root.id()] = KEPT;
      readLate.set(root.id());
      readByAddress.set(root.id());
    }
  }

  static boolean isGiven(Node node) {
    return node instanceof Node.Argument || node instanceof Node.Reduced;
  }

  /** Says that nothing is stored before these roots are used. */
  void readEarly(Collection<NodeValue> roots) {
    roots.forEach(root -> readLate.clear(root.id()));
  }

  /** In the order in which they run. */
  List<NodeValue> values(Level level) {
    return needed.stream().filter(id -> levels[id] == level).mapToObj(body::value).toList();
  }

  /** The steps that run for each tile, and are more than one lane. */
  long wideSteps() {
    return needed.stream().filter(id -> levels[id] != Level.ONCE && !uniform.get(id)).count();
  }

  BitSet axes(NodeValue value) {
    return axes[value.id()];
  }

  boolean isUniform(NodeValue value) {
    return uniform.get(value.id());
  }

  /** Whether a load may stay where it lies, even if the loop writes there too. */
  boolean isReadEarly(NodeValue value) {
    return !readLate.get(value.id());
  }

  /** Whether it only passes from one loop over arrays to others. */
  boolean staysInArray(NodeValue value) {
    return !readByAddress.get(value.id())
        && (body.node(value) instanceof Node.Constant || isArrayLoop(value.id()));
  }

  LaneKernels.@Nullable Match match(NodeValue value) {
    return matches[value.id()];
  }

  /** The values that nothing reads after this one. */
  List<NodeValue> endedBy(NodeValue value) {
    return inputs(value.id()).stream()
        .distinct()
        .filter(it -> lastUses[it.id()] == value.id())
        .toList();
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
  private void findMatch(int id) {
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
      if (!isArrayLoop(id)) {
        readByAddress.set(input.id());
      }
    }
  }

  private List<NodeValue> inputs(int id) {
    LaneKernels.Match match = matches[id];
    return match != null ? match.operands() : body.nodes().get(id).inputs();
  }

  private boolean isArrayLoop(int id) {
    return matches[id] == null
        && !uniform.get(id)
        && body.nodes().get(id) instanceof Node.Apply apply
        && arrayLoop(apply) != null;
  }

  ArrayLoops.@Nullable Typed<?, ?> arrayLoop(Node.Apply apply) {
    return ArrayLoops.of(apply, isUniform(apply.arguments().getLast()));
  }
}
