package dev.millrace.compiler.step;

import static dev.millrace.hlo.Attributes.None.NONE;

import dev.millrace.compiler.batch.Batching;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Draft;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * An endless loop that holds the states of several sessions, one in each <em>lane</em>, and steps
 * any of them in one pass over the weights. Its parameters are the weights. It is driven through
 * its feeds, by commands that are an {@code s32}:
 *
 * <pre>
 * STEP            takes (which lanes, their batches...), gives (their outputs...)
 * lane            takes (a state...), and puts it in that lane
 * lanes + lane    gives (the state...) of that lane
 * </pre>
 */
public final class LaneLoop {
  public static final int STEP = -1;

  private static final ArrayShape COMMAND = ArrayShape.of(ElementType.S32);

  /** Below this, steps side by side on their own threads do as well as a shared one. */
  private static final long MIN_SHARED_BYTES = 4 << 20;

  private final HloModule step;
  private final Batching batching;
  private final int stateCount;
  private final List<Integer> bound;
  private final List<Integer> free;

  private LaneLoop(HloModule step, Batching batching, int stateCount, List<Integer> bound) {
    this.step = step;
    this.batching = batching;
    this.stateCount = stateCount;
    this.bound = bound;
    free = Axes.except(step.entry().parameters().size(), bound);
  }

  /**
   * Empty if steps cannot be shared, would gain nothing, or could hold each other up.
   *
   * @param feedLoop as {@link FeedLoopWrapping} made it
   * @param flopsPerByte the arithmetic that the device does in the time that it reads a byte
   */
  public static Optional<LaneLoop> of(
      HloModule feedLoop, int stateCount, List<Integer> bound, double flopsPerByte) {
    HloModule step = FeedLoopWrapping.stepOf(feedLoop);
    List<Shape> values = new ArrayList<>(Builder.shapesOf(step.entry().parameters()));
    Shape result = step.entry().root().shape();
    values.addAll(result instanceof TupleShape(List<Shape> parts) ? parts : List.of(result));
    if (step.entry().hasEffect() || !values.stream().allMatch(ArrayShape.class::isInstance)) {
      return Optional.empty();
    }
    try {
      Batching batching = Batching.of(step, Set.copyOf(bound));
      return batching.sharedBytes() >= MIN_SHARED_BYTES
              && batching.isBoundByReading(flopsPerByte)
              && !batching.timeVaries()
          ? Optional.of(new LaneLoop(step, batching, stateCount, bound))
          : Optional.empty();
    } catch (MillraceException e) {
      if (e.fault() != Fault.UNSUPPORTED) {
        throw e;
      }
      return Optional.empty();
    }
  }

  public HloModule module(int lanes) {
    Computation mapped = batching.maskedStep(lanes, free.subList(0, stateCount));
    List<Shape> shapes = Builder.shapesOf(mapped.parameters());
    List<Shape> own = shapes.subList(1, shapes.size());
    Builder builder = new Builder(new Draft(), step.entry().root());
    List<Instruction> initial = new ArrayList<>();
    Axes.pick(own, bound).forEach(shape -> initial.add(builder.parameter(initial.size(), shape)));
    Axes.pick(own, free.subList(0, stateCount)).forEach(it -> initial.add(builder.zeros(it)));
    builder.loop(
        initial,
        (b, _) -> b.filled(ArrayShape.of(ElementType.PRED), 1),
        (b, variables) -> turn(b, variables, mapped, lanes));
    return step.withEntry(builder.draft().finish("lanes", builder.tuple(List.of())));
  }

  private List<Instruction> turn(
      Builder builder, List<Instruction> variables, Computation mapped, int lanes) {
    List<Instruction> weights = variables.subList(0, bound.size());
    List<Instruction> commanded =
        builder.loop(
            Axes.join(
                List.of(take(builder, COMMAND)), variables.subList(bound.size(), variables.size())),
            (b, it) -> b.compare(Direction.NE, it.getFirst(), STEP),
            (b, it) -> obey(b, it, lanes));
    List<Integer> fed = free.subList(stateCount, free.size());
    List<Shape> shapes = Builder.shapesOf(mapped.parameters());
    List<Shape> batch = Axes.pick(shapes.subList(1, shapes.size()), fed);
    List<Instruction> taken =
        builder.unpack(take(builder, new TupleShape(Axes.join(shapes.subList(0, 1), batch))));

    List<Instruction> given =
        Axes.join(commanded.subList(1, commanded.size()), taken.subList(1, taken.size()));
    List<Instruction> arguments = new ArrayList<>(taken.subList(0, 1));
    for (int position = 0; position < bound.size() + free.size(); position++) {
      int weight = bound.indexOf(position);
      arguments.add(weight < 0 ? given.get(free.indexOf(position)) : weights.get(weight));
    }
    List<Instruction> results = builder.unpack(builder.inline(mapped, arguments));
    give(builder, results.subList(stateCount, results.size()));
    return Axes.join(weights, results.subList(0, stateCount));
  }

  /** Loads or saves a lane, and takes the next command. */
  private static List<Instruction> obey(Builder builder, List<Instruction> variables, int lanes) {
    Instruction all = builder.tuple(variables);
    Computation load =
        builder.computation(
            "load", List.of(all.shape()), (b, p) -> load(b, b.unpack(p.getFirst())));
    Computation save =
        builder.computation(
            "save", List.of(all.shape()), (b, p) -> save(b, b.unpack(p.getFirst()), lanes));
    Instruction state =
        builder.make(
            Opcode.CONDITIONAL,
            load.root().shape(),
            List.of(builder.compare(Direction.LT, variables.getFirst(), lanes), all, all),
            new Attributes.Conditional(List.of(load, save)));
    List<Instruction> arrays = builder.unpack(state);
    return Axes.join(List.of(take(builder, COMMAND)), arrays);
  }

  private static Instruction load(Builder builder, List<Instruction> variables) {
    List<Instruction> state = variables.subList(1, variables.size());
    List<Shape> shapes =
        state.stream().<Shape>map(it -> Builder.resized(it, rowSizes(it))).toList();
    List<Instruction> rows = builder.unpack(take(builder, new TupleShape(shapes)));
    List<Instruction> loaded = new ArrayList<>();
    for (Instruction array : state) {
      Instruction row = builder.reshape(rows.get(loaded.size()), oneRow(array));
      loaded.add(builder.dynamicUpdate(array, row, starts(builder, variables.getFirst(), array)));
    }
    return builder.tuple(loaded);
  }

  private static Instruction save(Builder builder, List<Instruction> variables, int lanes) {
    List<Instruction> state = variables.subList(1, variables.size());
    Instruction lane = builder.apply(Opcode.SUBTRACT, variables.getFirst(), lanes);
    List<Instruction> rows = new ArrayList<>();
    for (Instruction array : state) {
      Instruction row = builder.dynamicSlice(array, starts(builder, lane, array), oneRow(array));
      rows.add(builder.reshape(row, rowSizes(array)));
    }
    give(builder, rows);
    return builder.tuple(state);
  }

  private static List<Instruction> starts(Builder builder, Instruction lane, Instruction array) {
    Instruction zero = builder.zeros(COMMAND);
    return Axes.join(List.of(lane), Collections.nCopies(rowSizes(array).size(), zero));
  }

  private static List<Long> rowSizes(Instruction array) {
    List<Long> sizes = Builder.sizesOf(array);
    return sizes.subList(1, sizes.size());
  }

  private static List<Long> oneRow(Instruction array) {
    return Axes.join(List.of(1L), rowSizes(array));
  }

  /** Effects keep their order without a chain of tokens. */
  private static Instruction take(Builder builder, Shape shape) {
    Instruction token = builder.zeros(TokenShape.INSTANCE);
    return builder.element(
        builder.make(Opcode.INFEED, TupleShape.of(shape, token.shape()), List.of(token), NONE), 0);
  }

  private static void give(Builder builder, List<Instruction> values) {
    Instruction token = builder.zeros(TokenShape.INSTANCE);
    builder.make(Opcode.OUTFEED, token.shape(), List.of(builder.tuple(values), token), NONE);
  }
}
