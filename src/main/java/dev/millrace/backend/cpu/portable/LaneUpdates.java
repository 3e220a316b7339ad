package dev.millrace.backend.cpu.portable;

import dev.millrace.compiler.kernel.Combiner;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.OpEvaluator;
import dev.millrace.compiler.kernel.Store;
import java.util.List;

/** Applies the updates of a scatter's tile one after another, since any two may collide. */
final class LaneUpdates implements TileStep {
  private final Node[] nodes;
  private final int[] results;
  private final TileAccess[] targets;
  private final TileRegister[] updates;
  private final TileRegister guard;

  LaneUpdates(Combiner combiner, List<Store> updates, NodeValue guard, TileCode code) {
    this.nodes = combiner.body().nodes().toArray(Node[]::new);
    this.results = combiner.results().stream().mapToInt(NodeValue::id).toArray();
    this.targets = updates.stream().map(code::access).toArray(TileAccess[]::new);
    this.updates =
        updates.stream().map(Store::value).map(code::register).toArray(TileRegister[]::new);
    this.guard = code.register(guard);
  }

  @Override
  public void run(TileFrame frame, int lanes) {
    // The value of each node, and then the address of each target.
    long[] scalars = frame.scalars(nodes.length + targets.length);
    for (int lane = 0; lane < lanes; lane++) {
      if (frame.get(guard, lane) != 0) {
        update(frame, lane, scalars);
      }
    }
  }

  private void update(TileFrame frame, int lane, long[] scalars) {
    for (int t = 0; t < targets.length; t++) {
      scalars[nodes.length + t] = targets[t].address(frame, lane);
    }
    for (int id = 0; id < nodes.length; id++) {
      scalars[id] =
          switch (nodes[id]) {
            case Node.Argument argument when argument.number() < targets.length ->
                targets[argument.number()].get(scalars[nodes.length + argument.number()]);
            case Node.Argument argument ->
                frame.get(updates[argument.number() - targets.length], lane);
            case Node.Apply apply -> evaluate(apply, scalars);
            case Node.Constant constant -> constant.bits();
            case Node.Rarely rarely ->
                scalars[rarely.condition().id()] != 0
                    ? evaluate(rarely.slow(), scalars)
                    : scalars[rarely.otherwise().id()];
            case Node.Indexed _, Node.Reduced _ ->
                throw new IllegalArgumentException("a combiner cannot read " + nodes[id]);
          };
    }
    for (int t = 0; t < targets.length; t++) {
      targets[t].set(scalars[nodes.length + t], scalars[results[t]]);
    }
  }

  private static long evaluate(Node.Apply apply, long[] scalars) {
    List<NodeValue> arguments = apply.arguments();
    return OpEvaluator.evaluate(
        apply.op(),
        apply.type(),
        arguments.getFirst().type(),
        scalars[arguments.getFirst().id()],
        scalars[arguments.get(arguments.size() / 2).id()],
        scalars[arguments.getLast().id()]);
  }
}
