package dev.millrace.compiler.step;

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
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;

/**
 * Puts a step function in a loop that stays on the device. Its leading parameters and results are
 * the state. The rest are fed: one value as it is, several as a tuple, none not at all. Parameters
 * that are bound, such as a model's weights, count as neither, and follow the state as arguments.
 *
 * <pre>
 * step(state, batch) -> (state, output)
 *   =>   main(state) { repeat: (state, output) = step(state, infeed()); outfeed(output) }
 * </pre>
 */
public final class FeedLoopWrapping {
  private static final String NAME = "feed_loop";
  private static final int COUNTER = 0;
  private static final int TOKEN = 1;
  static final int STATE = 2;

  private final Computation step;
  private final List<Instruction> state;
  private final List<Instruction> batch;
  private final List<Instruction> bound;

  private FeedLoopWrapping(Computation step, int stateCount, List<Integer> boundPositions) {
    this.step = step;
    bound = boundPositions.stream().map(step.parameters()::get).toList();
    List<Instruction> free = new ArrayList<>(step.parameters());
    free.removeAll(Set.copyOf(bound));
    checkState(free, stateCount);
    state = free.subList(0, stateCount);
    batch = free.subList(stateCount, free.size());
  }

  /**
   * A module from the initial state to a tuple of the final state.
   *
   * @param steps absent, the loop has no end
   * @param bound the positions of the bound parameters
   * @throws HloException if the step does not give back the state that it takes
   */
  public static HloModule wrap(
      HloModule module, int stateCount, OptionalLong steps, List<Integer> bound) {
    return module.withEntry(new FeedLoopWrapping(module.entry(), stateCount, bound).entry(steps));
  }

  /** Whether {@link #wrap} made a module. */
  static boolean isFeedLoop(HloModule module) {
    return module.entry().name().equals(NAME);
  }

  /** The inverse of {@link #wrap}. */
  static HloModule stepOf(HloModule feedLoop) {
    Computation body = feedLoop.entry().callees().getLast();
    return feedLoop.withEntry(body.callees().getFirst());
  }

  private void checkState(List<Instruction> parameters, int stateCount) {
    Instruction root = step.root();
    List<Shape> results =
        root.shape() instanceof TupleShape tuple ? tuple.elements() : List.of(root.shape());
    if (stateCount > Math.min(parameters.size(), results.size())) {
      throw new HloException(
          Fault.INVALID_ARGUMENT,
          root,
          "a feed loop with %d values of state needs as many parameters and results, not %d and %d"
              .formatted(stateCount, parameters.size(), results.size()));
    }
    for (int i = 0; i < stateCount; i++) {
      Shape taken = parameters.get(i).shape();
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
    List<Instruction> parameters = new ArrayList<>();
    for (Instruction original : Axes.join(state, bound)) {
      parameters.add(
          draft.add(original.withAttributes(new Attributes.Parameter(parameters.size()))));
    }
    List<Instruction> start =
        List.of(builder.zeros(ArrayShape.of(ElementType.S64)), builder.zeros(TokenShape.INSTANCE));
    List<Instruction> end =
        builder.loop(
            Axes.join(start, parameters),
            (b, variables) ->
                steps.isPresent()
                    ? b.compare(Direction.LT, variables.get(COUNTER), steps.getAsLong())
                    : b.filled(ArrayShape.of(ElementType.PRED), 1),
            this::trip);
    return draft.finish(NAME, builder.tuple(end.subList(STATE, STATE + state.size())));
  }

  private List<Instruction> trip(Builder builder, List<Instruction> variables) {
    Instruction token = variables.get(TOKEN);
    List<Instruction> values = variables.subList(STATE, variables.size());
    List<Instruction> weights = values.subList(state.size(), values.size());
    if (!batch.isEmpty()) {
      List<Shape> shapes = Builder.shapesOf(batch);
      Shape fed = shapes.size() == 1 ? shapes.getFirst() : new TupleShape(shapes);
      Instruction infeed =
          builder.make(Opcode.INFEED, TupleShape.of(fed, token.shape()), List.of(token), NONE);
      Instruction data = builder.element(infeed, 0);
      values = Axes.join(values, batch.size() == 1 ? List.of(data) : builder.unpack(data));
      token = builder.element(infeed, 1);
    }
    Map<Instruction, Instruction> given = new HashMap<>();
    for (Instruction parameter : Axes.join(Axes.join(state, bound), batch)) {
      given.put(parameter, values.get(given.size()));
    }
    List<Instruction> arguments = step.parameters().stream().map(given::get).toList();
    List<Instruction> results =
        builder.unpack(
            builder.make(Opcode.CALL, step.root().shape(), arguments, new Attributes.Call(step)));
    List<Instruction> outputs = results.subList(state.size(), results.size());
    if (!outputs.isEmpty()) {
      Instruction output = outputs.size() == 1 ? outputs.getFirst() : builder.tuple(outputs);
      token = builder.make(Opcode.OUTFEED, token.shape(), List.of(output, token), NONE);
    }
    return Axes.join(
        List.of(builder.apply(Opcode.ADD, variables.get(COUNTER), 1), token),
        Axes.join(results.subList(0, state.size()), weights));
  }
}
