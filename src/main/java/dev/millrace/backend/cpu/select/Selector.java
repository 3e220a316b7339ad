package dev.millrace.backend.cpu.select;

import static dev.millrace.backend.cpu.machine.RegisterType.XMM;

import dev.millrace.backend.cpu.machine.FunctionBuilder;
import dev.millrace.backend.cpu.machine.MachineInstruction;
import dev.millrace.backend.cpu.machine.Reg;
import dev.millrace.backend.cpu.machine.VirtualOperand;
import dev.millrace.backend.cpu.x86.Mnemonic;
import dev.millrace.compiler.kernel.Body;
import dev.millrace.compiler.kernel.Combiner;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.ValueType;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BinaryOperator;
import java.util.function.IntFunction;

/**
 * Selects instructions for the bodies of one loop nest. Their axes are the nest's counters, and one
 * more that runs across the lanes.
 */
public final class Selector {
  /** The number of the axis whose position is the lane. Its extent is the lanes that are in use. */
  public static final int LANE_AXIS = 1 << 20;

  final FunctionBuilder code;
  final Scalars scalars;

  /** For what differs from lane to lane. */
  final Arithmetic vector;

  /** For what does not. It works on the first lane of the narrowest registers. */
  final Arithmetic uniform;

  final IntFunction<Place> places;
  private final Map<Integer, Reg> counters = new HashMap<>();

  /** A selector for code that finds operand i at {@code places.apply(i)}. */
  public Selector(FunctionBuilder code, Lanes lanes, IntFunction<Place> places) {
    this.code = code;
    this.scalars = new Scalars(code);
    this.uniform = new Arithmetic(VectorUnit.of(code, new Lanes(1, true)));
    this.vector = new Arithmetic(VectorUnit.of(code, lanes));
    this.places = places;
  }

  /** The position along the lanes, of which so many are in use. */
  public static Index lane(int count) {
    return Index.of(new Index.Axis(LANE_AXIS, count));
  }

  public FunctionBuilder code() {
    return code;
  }

  /** Says which register counts along an axis from now on. */
  public void bind(int axis, Reg counter) {
    counters.put(axis, counter);
  }

  /** Computes {@code roots}, where {@code Node.Argument} number i is {@code arguments.get(i)}. */
  public SelectedBody select(Body body, Collection<NodeValue> roots, List<Held> arguments) {
    return new SelectedBody(this, body, roots, arguments);
  }

  /** Loads an operand's address here, for fenced code further in to share. */
  public void keepAddressOf(int operand) {
    Objects.requireNonNull(places.apply(operand));
  }

  /** Starts to fetch the byte at an offset that only the counters decide. */
  public void prefetch(int operand, Index offset) {
    IndexSelection indexing = select(new Body(List.of()), List.of(), List.of()).indexing;
    code.effect(Mnemonic.PREFETCHT0, indexing.address(operand, 1, offset));
  }

  /** A value in every lane. */
  public Held spread(Held value) {
    if (value.varies()) {
      return value;
    }
    VectorUnit unit = vector.unit;
    ValueType type = value.type();
    if (type == ValueType.BOOL) {
      Reg integer = unit.broadcast(ValueType.I32, uniform.unit.toInteger(value.register()));
      return new Held(unit.toBoolean(integer), type, true);
    }
    MachineInstruction definition = code.definition(value.register());
    Mnemonic load = type.isWide() ? Mnemonic.VPBROADCASTQ : Mnemonic.VPBROADCASTD;
    VirtualOperand origin =
        definition != null && definition.mnemonic() == load
            ? definition.sources().getFirst()
            : value.register();
    return new Held(unit.broadcast(type, origin), type, true);
  }

  /** Folds new values into old ones. */
  public List<Held> combine(Combiner combiner, List<Held> old, List<Held> news) {
    List<Held> arguments = new ArrayList<>(old);
    arguments.addAll(news);
    SelectedBody body = select(combiner.body(), combiner.results(), arguments);
    return combiner.results().stream()
        .map(old.getFirst().varies() ? body::spread : body::of)
        .toList();
  }

  /** Folds the lanes into one, in a fixed order. */
  public List<Held> combineLanes(List<Held> values, BinaryOperator<List<Held>> combine) {
    List<Held> folded = values;
    for (int distance = vector.unit.lanes.count() / 2; distance > 0; distance /= 2) {
      List<Held> others = new ArrayList<>();
      for (Held value : folded) {
        others.add(value.in(vector.unit.exchange(value.type(), value.register(), distance)));
      }
      folded = combine.apply(folded, others);
    }
    return folded.stream().map(this::firstLane).toList();
  }

  /** The first {@code count} lanes of one vector, and the rest of another. */
  public Held merge(int count, Held first, Held rest) {
    Reg chosen = vector.unit.booleans(VectorUnit.firstLanes(count));
    return first.in(vector.select(chosen, first.type(), first.register(), rest.register()));
  }

  private Held firstLane(Held value) {
    Reg first =
        value.type() == ValueType.BOOL
            ? uniform.unit.toBoolean(vector.unit.toInteger(value.register()).as(XMM))
            : value.register().as(XMM);
    return new Held(first, value.type(), false);
  }

  Reg counter(int axis) {
    return Objects.requireNonNull(counters.get(axis), "no loop runs along the axis");
  }
}
