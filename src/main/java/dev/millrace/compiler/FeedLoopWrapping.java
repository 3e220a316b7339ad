package dev.millrace.compiler;

import static dev.millrace.hlo.Attributes.None.NONE;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Draft;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleShape;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;

/**
 * Puts a step function in a loop that stays on the device. Its leading parameters and results are
 * the state. The rest are fed: one value as it is, several as a tuple, none not at all.
 *
 * <pre>
 * step(state, batch) -> (state, output)
 *   =>   main(state) { repeat: (state, output) = step(state, infeed()); outfeed(output) }
 * </pre>
 */
public final class FeedLoopWrapping {
  private static final int COUNTER = 0;
  private static final int TOKEN = 1;
  private static final int STATE = 2;

  private final Computation step;
  private final int stateCount;

  private FeedLoopWrapping(Computation step, int stateCount) {
    this.step = step;
    this.stateCount = stateCount;
  }

  /**
   * A module from the initial state to a tuple of the final state.
   *
   * @param steps absent, the loop has no end
   * @throws HloException if the step does not give back the state that it takes
   */
  public static HloModule wrap(HloModule module, int stateCount, OptionalLong steps) {
    FeedLoopWrapping wrapping = new FeedLoopWrapping(module.entry(), stateCount);
    wrapping.checkState();
    return module.withEntry(wrapping.entry(steps));
  }

  private void checkState() {
    Instruction root = step.root();
    List<Shape> results =
        root.shape() instanceof TupleShape tuple ? tuple.elements() : List.of(root.shape());
    if (stateCount > Math.min(step.parameters().size(), results.size())) {
      throw new HloException(
          Fault.INVALID_ARGUMENT,
          root,
          "a feed loop with %d values of state needs as many parameters and results, not %d and %d"
              .formatted(stateCount, step.parameters().size(), results.size()));
    }
    for (int i = 0; i < stateCount; i++) {
      Shape taken = step.parameters().get(i).shape();
      if (!taken.matches(results.get(i))) {
        throw new HloException(
            Fault.INVALID_ARGUMENT,
            root,
            "result %d is the feed loop's next state, so it must be %s like parameter %d, not %s"
                .formatted(i, taken, i, results.get(i)));
      }
    }
  }

  private Computation entry(OptionalLong steps) {
    Draft draft = new Draft();
    Builder builder = new Builder(draft, step.root());
    List<Instruction> state =
        step.parameters().subList(0, stateCount).stream()
            .map(parameter -> builder.copy(parameter, Map.of()))
            .toList();
    List<Instruction> start =
        List.of(builder.zeros(ArrayShape.of(ElementType.S64)), builder.zeros(TokenShape.INSTANCE));
    List<Instruction> end =
        builder.loop(
            Axes.join(start, state),
            (b, variables) ->
                steps.isPresent()
                    ? b.compare(Direction.LT, variables.get(COUNTER), steps.getAsLong())
                    : b.filled(ArrayShape.of(ElementType.PRED), 1),
            this::trip);
    return draft.finish("feed_loop", builder.tuple(end.subList(STATE, end.size())));
  }

  private List<Instruction> trip(Builder builder, List<Instruction> variables) {
    Instruction token = variables.get(TOKEN);
    List<Instruction> arguments = variables.subList(STATE, variables.size());
    List<Shape> batch = Builder.shapesOf(step.parameters()).stream().skip(stateCount).toList();
    if (!batch.isEmpty()) {
      Shape fed = batch.size() == 1 ? batch.getFirst() : new TupleShape(batch);
      Instruction infeed =
          builder.make(Opcode.INFEED, TupleShape.of(fed, token.shape()), List.of(token), NONE);
      Instruction data = builder.element(infeed, 0);
      arguments = Axes.join(arguments, batch.size() == 1 ? List.of(data) : builder.unpack(data));
      token = builder.element(infeed, 1);
    }
    List<Instruction> results =
        builder.unpack(
            builder.make(Opcode.CALL, step.root().shape(), arguments, new Attributes.Call(step)));
    List<Instruction> outputs = results.subList(stateCount, results.size());
    if (!outputs.isEmpty()) {
      Instruction output = outputs.size() == 1 ? outputs.getFirst() : builder.tuple(outputs);
      token = builder.make(Opcode.OUTFEED, token.shape(), List.of(output, token), NONE);
    }
    return Axes.join(
        List.of(builder.apply(Opcode.ADD, variables.get(COUNTER), 1), token),
        results.subList(0, stateCount));
  }
}
