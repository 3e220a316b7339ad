package dev.millrace.backend.cpu.portable;

import dev.millrace.backend.cpu.portable.NodeSchedule.Level;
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

/** Turns a body with flat indices into steps, as its {@link NodeSchedule} has it. */
final class TileCode {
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

  private final Body body;
  private final Tiling tiling;
  private final Registers registers;
  private final Function<Node, TileRegister> given;
  private final NodeSchedule schedule;
  private final TileRegister[] locations;

  /**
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
    this.body = body;
    this.tiling = tiling;
    this.registers = context.registers();
    this.given = given;
    this.schedule = new NodeSchedule(body, roots, tiling, parallelRank, context.vectors());
    this.locations = new TileRegister[body.nodes().size()];
  }

  /**
   * Lets loads stay where they lie though they are roots, since nothing is stored before their use.
   */
  void allowViewsOf(Collection<NodeValue> roots) {
    schedule.readEarly(roots);
  }

  /** The steps of one level. Levels must be asked for in their order. */
  List<TileStep> steps(Level level) {
    List<TileStep> steps = new ArrayList<>();
    for (NodeValue value : schedule.values(level)) {
      if (NodeSchedule.isGiven(body.node(value))) {
        locations[value.id()] = given.apply(body.node(value));
      } else {
        steps.add(define(value));
        schedule.endedBy(value).forEach(input -> registers.release(register(input)));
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
    List<NodeValue> values = schedule.values(level);
    boolean isLast =
        !values.isEmpty()
            && values.getLast().equals(value)
            && body.node(value) instanceof Node.Apply
            && !isUniform(value);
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

  long wideSteps() {
    return schedule.wideSteps();
  }

  TileRegister register(NodeValue value) {
    return locations[value.id()];
  }

  boolean isUniform(NodeValue value) {
    return schedule.isUniform(value);
  }

  TileAccess access(Store store) {
    return new TileAccess(store.operand(), store.storage(), index(store.index()));
  }

  List<TileStep> stores(List<Store> stores) {
    return stores.stream().map(store -> access(store).storeFrom(register(store.value()))).toList();
  }

  private TileStep define(NodeValue value) {
    Node node = body.node(value);
    if (schedule.staysInArray(value)) {
      TileRegister array = take(value, Registers.Use.ARRAY);
      int lanes = tiling.lanes();
      return node instanceof Node.Constant constant
          ? (frame, _) -> frame.arrays().fill(array, lanes, constant.bits())
          : step(value, array);
    }
    if (isUniform(value)) {
      TileRegister register = take(value, Registers.Use.UNIFORM);
      TileStep step = step(value, register);
      return node instanceof Node.Constant
          ? step
          : (frame, _) -> {
            step.run(frame, 1);
            frame.fill(register, 0, 1, frame.get(register, 0));
          };
    }
    if (node instanceof Node.Load load
        && !load.mayStray()
        && schedule.isReadEarly(value)
        && access(load).isInPlace()) {
      TileAccess access = access(load);
      TileRegister view = take(value, Registers.Use.VIEW);
      return (frame, lanes) -> frame.aim(view, access.start(frame, lanes));
    }
    return step(value, take(value, Registers.Use.LANES));
  }

  private TileRegister take(NodeValue value, Registers.Use use) {
    locations[value.id()] = registers.take(value.type(), use);
    return register(value);
  }

  private TileStep step(NodeValue value, TileRegister result) {
    LaneKernels.Match match = schedule.match(value);
    if (match != null) {
      return new VectorStep(
          match.kernel(), result, match.operands().stream().map(this::register).toList());
    }
    Node node = body.node(value);
    return switch (node) {
      case Node.Constant constant -> (frame, _) -> frame.fill(result, 0, 1, constant.bits());
      case Node.Apply apply ->
          primitives(apply, result).step(isUniform(value) ? null : schedule.arrayLoop(apply));
      case Node.Rarely rarely ->
          primitives(rarely.slow(), result)
              .rarely(register(rarely.condition()), register(rarely.otherwise()));
      case Node.IndexValue number -> index(number.index()).valuesTo(result);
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
        ? new TileIndex(index, tiling, register(dynamic.value()), schedule.axes(dynamic.value()))
        : new TileIndex(index, tiling, null, new BitSet());
  }
}
