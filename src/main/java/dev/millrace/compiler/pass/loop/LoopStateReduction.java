package dev.millrace.compiler.pass.loop;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.Constants;
import dev.millrace.hlo.analysis.TripCount;
import dev.millrace.hlo.analysis.WhileLoop;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rewriter;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.TupleShape;
import java.math.BigInteger;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Drops the variables that a loop need not carry: constants, twins of another, and those that
 * nothing reads. Whoever reads an invariant after the loop reads its initial value instead.
 *
 * <pre>
 * for (i = 0, j = 0, c = 2, u = 0; i < n; i++, j++, u += x) x = x * c + j
 *   =>   for (i = 0; i < n; i++) x = x * 2 + i
 * </pre>
 */
public final class LoopStateReduction {
  private static final int CONSTANT = -1;

  /** Variables that start alike and change alike, by a step or to one instruction, are twins. */
  private record Course(
      Instruction initial, @Nullable BigInteger step, @Nullable Instruction next) {}

  private final WhileLoop loop;

  /** For each variable, the first of its twins, or {@link #CONSTANT}. */
  private final int[] carrier;

  private LoopStateReduction(WhileLoop loop) {
    this.loop = loop;
    this.carrier = new int[loop.size()];
    Map<Course, Integer> first = new HashMap<>();
    for (int variable : Axes.range(loop.size())) {
      carrier[variable] =
          isConstant(variable) ? CONSTANT : first.computeIfAbsent(course(variable), _ -> variable);
    }
  }

  public static HloModule run(HloModule module, Growth growth) {
    if (!module.entry().uses(Opcode.WHILE::equals)) {
      return module;
    }
    return Rewriter.applyKnowing(
        module,
        computation -> {
          Map<Instruction, BitSet> read = resultsRead(computation);
          return original ->
              growth.limit(
                  1,
                  (current, builder) -> {
                    WhileLoop loop = WhileLoop.of(current);
                    return loop == null
                        ? null
                        : new LoopStateReduction(loop)
                            .reduce(read.getOrDefault(original, new BitSet()), builder);
                  });
        });
  }

  private static Map<Instruction, BitSet> resultsRead(Computation computation) {
    Map<Instruction, BitSet> read = new HashMap<>();
    markRead(computation.root(), Attributes.None.NONE, read);
    for (Instruction user : computation.instructions()) {
      user.operands().forEach(operand -> markRead(operand, user.attributes(), read));
    }
    return read;
  }

  private static void markRead(Instruction value, Attributes user, Map<Instruction, BitSet> read) {
    if (value.opcode() == Opcode.WHILE && value.shape() instanceof TupleShape(var elements)) {
      BitSet results = read.computeIfAbsent(value, _ -> new BitSet());
      if (user instanceof Attributes.TupleIndex(int index)) {
        results.set(index);
      } else {
        results.set(0, elements.size());
      }
    }
  }

  private boolean isConstant(int variable) {
    Instruction initial = loop.initial().get(variable);
    ArrayLiteral uniform = Constants.uniform(initial);
    return (loop.isInvariant(variable) && Constants.isKnown(initial))
        || (uniform != null && uniform.equals(Constants.uniform(loop.next(variable))));
  }

  private Course course(int variable) {
    BigInteger step = loop.isInvariant(variable) ? BigInteger.ZERO : TripCount.step(loop, variable);
    return new Course(
        loop.initial().get(variable), step, step == null ? loop.next(variable) : null);
  }

  private boolean varies(int variable) {
    return carrier[variable] != CONSTANT && !loop.isInvariant(variable);
  }

  private @Nullable Instruction reduce(BitSet read, Builder builder) {
    // Without readers the loop would be dropped, and with it the fact that it may never end.
    if (read.stream().noneMatch(this::varies)
        && !loop.body().hasEffect()
        && TripCount.counter(loop) == null) {
      return null;
    }
    List<Integer> kept = live(read).stream().boxed().toList();
    if (kept.size() == loop.size() && read.stream().allMatch(this::varies)) {
      return null;
    }
    List<Instruction> results =
        builder.loop(
            Axes.pick(loop.initial(), kept),
            (b, state) -> loop.test(b, restore(kept, state, b)),
            (b, state) -> Axes.pick(loop.step(b, restore(kept, state, b)), kept));
    List<Instruction> restored = restore(kept, results, builder);
    return builder.tuple(
        Axes.range(loop.size()).stream()
            .map(variable -> (varies(variable) ? restored : loop.initial()).get(variable))
            .toList());
  }

  private BitSet live(BitSet read) {
    BitSet live = new BitSet();
    Deque<Instruction> pending = new ArrayDeque<>(List.of(loop.condition().root()));
    Stream.of(loop.condition(), loop.body())
        .flatMap(computation -> computation.instructions().stream())
        .filter(Instruction::hasEffect)
        .forEach(pending::push);
    read.stream().filter(this::varies).forEach(variable -> keep(variable, live, pending));
    Set<Instruction> seen = new HashSet<>();
    while (!pending.isEmpty()) {
      Instruction instruction = pending.pop();
      if (seen.add(instruction)) {
        pending.addAll(instruction.operands());
        int variable = WhileLoop.variableReadBy(instruction);
        if (variable >= 0 && carrier[variable] != CONSTANT) {
          keep(variable, live, pending);
        }
      }
    }
    return live;
  }

  private void keep(int variable, BitSet live, Deque<Instruction> pending) {
    live.set(carrier[variable]);
    pending.push(loop.next(carrier[variable]));
  }

  /** The whole old state from the variables kept. Nothing that is live reads the zeros. */
  private List<Instruction> restore(List<Integer> kept, List<Instruction> values, Builder builder) {
    Map<Integer, Instruction> carried = new HashMap<>();
    Axes.range(kept.size()).forEach(i -> carried.put(kept.get(i), values.get(i)));
    List<Instruction> state = new ArrayList<>();
    for (Instruction initial : loop.initial()) {
      int source = carrier[state.size()];
      Instruction value = source == CONSTANT ? remake(initial, builder) : carried.get(source);
      state.add(value == null ? builder.zeros(initial.shape()) : value);
    }
    return state;
  }

  private static Instruction remake(Instruction known, Builder builder) {
    List<Instruction> operands = known.operands().stream().map(o -> remake(o, builder)).toList();
    return builder.make(known.opcode(), known.shape(), operands, known.attributes());
  }
}
