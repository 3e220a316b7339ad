package dev.millrace.compiler.lower;

import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.analysis.TripCount;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;

/**
 * Lowers a while. State that never changes is read where it lies. A loop of known length has no
 * predicate; in others, the host keeps its own copy of the counters that it needs.
 */
final class WhileLowering {
  /** One leaf of the state on one side. */
  private record Piece(int leaf, TaskBuffer current) {}

  private final Scope outer;
  private final Instruction instruction;
  private final Attributes.While loop;
  private final LoopStateFlow analysis;
  private final List<Leaf> initial;
  private final List<Piece> pieces = new ArrayList<>();
  private final Map<Integer, TaskBuffer> devicePieces = new HashMap<>();
  private final Map<Integer, TaskBuffer> hostPieces = new HashMap<>();

  WhileLowering(Scope outer, Instruction instruction) {
    this.outer = outer;
    this.instruction = instruction;
    this.loop = instruction.attributes(Attributes.While.class);
    this.analysis = new LoopStateFlow(loop.body());
    this.initial = outer.leaves(instruction.operand(0));
  }

  List<Leaf> lower() {
    Scope body = outer.nested(loop.body(), true);
    List<Leaf> next = body.run(List.of(stateIn(body)));
    List<TaskBuffer> nextBuffers = new ArrayList<>();
    catchUp(next, nextBuffers);

    OptionalLong trips =
        loop.condition().hasEffect() ? OptionalLong.empty() : TripCount.of(instruction);
    Block condition = trips.isPresent() ? Block.EMPTY : condition(body.involvesHost());
    catchUp(next, nextBuffers);

    List<Leaf> results = new ArrayList<>(initial);
    List<Task.Carried> state = new ArrayList<>();
    for (Piece piece : pieces) {
      Leaf first = initial.get(piece.leaf());
      boolean onHost = piece.current().isOnHost();
      state.add(
          new Task.Carried(
              onHost ? first.declustered() : first.device(),
              piece.current(),
              piece.current().twin()));
      Leaf result = onHost ? results.get(piece.leaf()) : new Leaf(outer, first.shape(), null);
      results.set(piece.leaf(), result.in(state.getLast().last()));
    }
    outer.emit(new Task.While(state, trips, condition, body.block(nextBuffers)));
    return results;
  }

  private Block condition(boolean bodyInvolvesHost) {
    Scope scope = outer.nested(loop.condition(), true);
    Leaf predicate = scope.run(List.of(stateIn(scope))).getFirst();
    boolean onHost = bodyInvolvesHost || !hostPieces.isEmpty() || scope.involvesHost();
    TaskBuffer buffer = onHost ? predicate.host() : predicate.device();
    // A predicate that came from the host makes this the host's loop after all.
    return scope.block(List.of(scope.involvesHost() ? predicate.host() : buffer));
  }

  /** Finds the next value of each piece that has none yet. One on the host may call for more. */
  private void catchUp(List<Leaf> next, List<TaskBuffer> nextBuffers) {
    while (nextBuffers.size() < pieces.size()) {
      Piece piece = pieces.get(nextBuffers.size());
      Leaf leaf = next.get(piece.leaf());
      nextBuffers.add(piece.current().isOnHost() ? leaf.declustered() : leaf.device());
    }
  }

  /** The state as the body or the condition sees it. */
  private List<Leaf> stateIn(Scope scope) {
    List<Leaf> state = new ArrayList<>(initial);
    for (int i = 0; i < state.size(); i++) {
      int leaf = i;
      if (!analysis.isInvariant(leaf)) {
        Leaf current = new Leaf(scope, initial.get(leaf).shape(), null);
        current.in(
            devicePieces.computeIfAbsent(
                leaf, _ -> carry(leaf, TaskBuffer.onDevice(current.shape()))));
        if (analysis.isSelfContained(leaf)) {
          current.offerHostTwin(
              () ->
                  hostPieces.computeIfAbsent(
                      leaf, _ -> carry(leaf, TaskBuffer.onHost(current.shape()))));
        }
        state.set(leaf, current);
      }
    }
    return state;
  }

  private TaskBuffer carry(int leaf, TaskBuffer current) {
    pieces.add(new Piece(leaf, current));
    return current;
  }
}
