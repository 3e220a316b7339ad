package dev.millrace.backend.cpu.select;

import dev.millrace.backend.cpu.machine.FunctionBuilder;
import dev.millrace.backend.cpu.machine.MachineInstruction;
import dev.millrace.backend.cpu.machine.Reg;
import dev.millrace.backend.cpu.machine.RegisterType;
import dev.millrace.backend.cpu.x86.Mnemonic;
import dev.millrace.compiler.kernel.Body;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.compiler.kernel.ValueType;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collection;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A body whose instructions have been emitted, with the registers that hold its values. */
public final class SelectedBody {
  private final Selector selector;
  private final Body body;
  private final Held[] values;

  /** For each value, the lanes in which it has a meaning. */
  private final int[] lanesInUse;

  final IndexSelection indexing;
  private final Loads loads;

  SelectedBody(Selector selector, Body body, Collection<NodeValue> roots, List<Held> arguments) {
    this.selector = selector;
    this.body = body;
    this.values = new Held[body.nodes().size()];
    this.lanesInUse = new int[values.length];
    this.indexing =
        new IndexSelection(selector, value -> values[value.id()], value -> lanesInUse[value.id()]);
    this.loads = new Loads(selector, indexing, body);
    BitSet needed = body.needed(roots);
    for (int id = needed.nextSetBit(0); id >= 0; id = needed.nextSetBit(id + 1)) {
      Node node = body.nodes().get(id);
      lanesInUse[id] = lanesInUse(node);
      if (node instanceof Node.Argument argument) {
        values[id] = arguments.get(argument.number());
      } else {
        boolean varies = varies(node);
        values[id] = new Held(emit(node, varies), node.type(), varies);
      }
    }
  }

  public Held of(NodeValue value) {
    return values[value.id()];
  }

  /** A value in every lane. */
  public Held spread(NodeValue value) {
    Node node = body.node(value);
    boolean isCheaperAfresh =
        node instanceof Node.Constant
            || node instanceof Node.InRange
            || node instanceof Node.IndexValue;
    return isCheaperAfresh && !of(value).varies()
        ? new Held(emit(node, true), value.type(), true)
        : selector.spread(of(value));
  }

  /** Writes what a store says, from its first {@code count} lanes. */
  public void store(Store store, int count) {
    store(store, written(store), count);
  }

  /** The value of a store, in every lane if the store has an element for each. */
  public Held written(Store store) {
    return indexing.varies(store.index()) ? spread(store.value()) : of(store.value());
  }

  /** Writes another value to where a store says. */
  public void store(Store store, Held value, int count) {
    new Stores(selector, indexing).write(store, value.register(), count);
  }

  /** What lies where a store writes, within a fence that no earlier write has entered. */
  public Held target(Store store) {
    Node.Load load =
        new Node.Load(store.operand(), store.storage(), store.index(), store.index().max() + 1);
    boolean varies = varies(load);
    return new Held(emit(load, varies), load.type(), varies);
  }

  /** Emits fenced code that runs only where a condition holds, which is the same in all lanes. */
  public void when(NodeValue condition, Runnable then) {
    FunctionBuilder code = selector.code;
    switch (body.node(condition)) {
      case Node.Constant constant -> code.fenced(constant.bits() != 0 ? then : () -> {});
      case Node.InRange(Index index, long limit) -> {
        MachineInstruction test =
            MachineInstruction.effect(
                Mnemonic.CMP, indexing.general(index), selector.scalars.operand(limit));
        code.unless(test, Mnemonic.JAE, then);
      }
      case Node.Apply(Op op, var _, List<NodeValue> both)
          when op == Op.AND && body.node(both.getFirst()) instanceof Node.InRange ->
          when(both.getFirst(), () -> when(both.getLast(), then));
      default -> {
        Reg integer = selector.uniform.unit.toInteger(of(condition).register());
        Reg flag = code.value(Mnemonic.VMOVD, RegisterType.GENERAL, integer);
        code.unless(MachineInstruction.effect(Mnemonic.TEST, flag, flag), Mnemonic.JE, then);
      }
    }
  }

  private int lanesInUse(Node node) {
    int count =
        indexing.lanesInUse(node instanceof Node.Indexed indexed ? indexed.index() : Index.ZERO);
    for (NodeValue input : node.inputs()) {
      count = Math.min(count, lanesInUse[input.id()]);
    }
    return count;
  }

  private boolean varies(Node node) {
    if (node instanceof Node.Indexed indexed) {
      return indexing.varies(indexed.index());
    }
    for (NodeValue input : node.inputs()) {
      if (of(input).varies()) {
        return true;
      }
    }
    return false;
  }

  private Reg emit(Node node, boolean varies) {
    Arithmetic arithmetic = varies ? selector.vector : selector.uniform;
    return switch (node) {
      case Node.Constant constant -> arithmetic.unit.constant(constant.type(), constant.bits());
      case Node.IndexValue value -> indexing.integer(arithmetic, value.type(), value.index());
      case Node.InRange range -> indexing.within(arithmetic, range.index(), range.limit());
      case Node.Load load -> loads.read(load);
      case Node.Apply apply -> apply(apply, arithmetic, varies);
      case Node.Rarely rarely -> rarely(rarely, arithmetic, varies);
      case Node.Argument _, Node.Reduced _ ->
          throw new IllegalArgumentException(node + " is not computed by the body");
    };
  }

  private Reg apply(Node.Apply apply, Arithmetic arithmetic, boolean varies) {
    Reg idiom = idiom(apply, arithmetic, varies);
    return idiom != null
        ? idiom
        : arithmetic.apply(
            apply.op(),
            apply.arguments().getLast().type(),
            apply.type(),
            registers(apply.arguments(), varies));
  }

  /** One instruction for several nodes, if there is one. What it leaves unread is dropped later. */
  private @Nullable Reg idiom(Node.Apply apply, Arithmetic arithmetic, boolean varies) {
    ValueType type = apply.type();
    List<NodeValue> arguments = apply.arguments();
    if (apply.op() == Op.SELECT && type.isFloat()) {
      List<NodeValue> compared = argumentsIf(Op.LESS, arguments.getFirst());
      List<NodeValue> chosen = arguments.subList(1, 3);
      if (compared.equals(chosen) || compared.equals(chosen.reversed())) {
        List<Reg> pair = registers(chosen, varies);
        return arithmetic.floats.firstIfBeyond(
            !compared.equals(chosen), type, pair.getFirst(), pair.getLast());
      }
    }
    if (apply.op() == Op.OR && arithmetic.integers.rotates()) {
      for (List<NodeValue> order : List.of(arguments, arguments.reversed())) {
        List<NodeValue> left = argumentsIf(Op.SHIFT_LEFT, order.getFirst());
        if (isRotation(left, argumentsIf(Op.SHIFT_RIGHT_UNSIGNED, order.getLast()))) {
          List<Reg> pair = registers(left, varies);
          return arithmetic.integers.rotateLeft(type, pair.getFirst(), pair.getLast());
        }
      }
    }
    return null;
  }

  private boolean isRotation(List<NodeValue> left, List<NodeValue> right) {
    if (left.isEmpty() || right.isEmpty() || !left.getFirst().equals(right.getFirst())) {
      return false;
    }
    int width = left.getFirst().type().bits();
    if (body.node(left.getLast()) instanceof Node.Constant up
        && body.node(right.getLast()) instanceof Node.Constant down) {
      return up.bits() + down.bits() == width;
    }
    List<NodeValue> difference = argumentsIf(Op.SUBTRACT, right.getLast());
    return !difference.isEmpty()
        && difference.getLast().equals(left.getLast())
        && body.node(difference.getFirst()) instanceof Node.Constant whole
        && whole.bits() == width;
  }

  private List<NodeValue> argumentsIf(Op op, NodeValue value) {
    return body.node(value) instanceof Node.Apply apply && apply.op() == op
        ? apply.arguments()
        : List.of();
  }

  private Reg rarely(Node.Rarely rarely, Arithmetic arithmetic, boolean varies) {
    FunctionBuilder code = selector.code;
    VectorUnit unit = arithmetic.unit;
    List<Reg> inputs = registers(rarely.inputs(), varies);
    Reg condition = inputs.get(inputs.size() - 2);
    Reg otherwise = inputs.getLast();
    Reg inUse = unit.booleans(VectorUnit.firstLanes(unit.lanes.count()));
    return code.hoisted(
        inputs,
        () -> {
          Reg result = code.variable(otherwise);
          code.unless(
              MachineInstruction.effect(unit.test(), condition, inUse),
              Mnemonic.JE,
              () -> {
                Reg slow = apply(rarely.slow(), arithmetic, varies);
                code.assign(result, arithmetic.select(condition, rarely.type(), slow, result));
              });
          return code.snapshot(result);
        });
  }

  private List<Reg> registers(List<NodeValue> arguments, boolean varies) {
    List<Reg> registers = new ArrayList<>(arguments.size());
    for (NodeValue argument : arguments) {
      registers.add((varies ? spread(argument) : of(argument)).register());
    }
    return registers;
  }
}
