package dev.millrace.compiler.lower;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayShape;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * Which values stay the same from run to run, or from step to step of a loop, so that packing them
 * would be done once. Only speed depends on the answers.
 */
final class FixedValues {
  /** How long a value stays the same, shortest first. */
  enum Span {
    MOMENT,
    LOOP,
    ALL_RUNS
  }

  /**
   * What is known of a value.
   *
   * @param bytes the least memory that holds it or what it is computed from
   * @param elements those of a tuple, unless they are all like the whole
   */
  private record Fact(Span span, long bytes, List<Fact> elements) {
    static final Fact NONE = new Fact(Span.MOMENT, Long.MAX_VALUE, List.of());

    static Fact lasting(Span span) {
      return new Fact(span, Long.MAX_VALUE, List.of());
    }

    static Fact tuple(List<Fact> elements) {
      return new Fact(Span.MOMENT, Long.MAX_VALUE, elements);
    }

    Fact element(int index) {
      return elements.isEmpty() ? this : elements.get(index);
    }
  }

  private final Map<Instruction, Fact> facts = new HashMap<>();
  private final Set<Computation> visited = new HashSet<>();

  private FixedValues() {}

  static FixedValues none() {
    return new FixedValues();
  }

  static FixedValues of(HloModule module, Set<Integer> weights) {
    FixedValues values = new FixedValues();
    values.visit(
        module.entry(),
        number -> weights.contains(number) ? Fact.lasting(Span.ALL_RUNS) : Fact.NONE);
    return values;
  }

  Span span(Instruction value) {
    return fact(value).span();
  }

  /** The memory that a fixed value takes without being stored itself. */
  long footprint(Instruction value) {
    return fact(value).bytes();
  }

  private Fact fact(Instruction value) {
    return facts.getOrDefault(value, Fact.NONE);
  }

  private void visit(Computation computation, IntFunction<Fact> parameters) {
    if (!computation.uses(Set.of(Opcode.DOT, Opcode.CONVOLUTION)::contains)
        || !visited.add(computation)) {
      return;
    }
    for (Instruction instruction : computation.instructions()) {
      Fact fact = derive(instruction, parameters);
      if (fact.span() != Span.MOMENT && instruction.shape() instanceof ArrayShape shape) {
        facts.put(
            instruction,
            new Fact(fact.span(), Math.min(fact.bytes(), shape.byteSize()), List.of()));
      } else if (fact.span() != Span.MOMENT || !fact.elements().isEmpty()) {
        facts.put(instruction, fact);
      }
    }
  }

  private Fact derive(Instruction instruction, IntFunction<Fact> parameters) {
    List<Fact> operands = instruction.operands().stream().map(this::fact).toList();
    return switch (instruction.attributes()) {
      case Attributes.Parameter(int number) -> parameters.apply(number);
      case Attributes.Constant _ -> Fact.lasting(Span.ALL_RUNS);
      case Attributes.TupleIndex(int index) -> operands.getFirst().element(index);
      case Attributes.While loop -> {
        Fact state = stateIn(loop.body(), operands.getFirst());
        visit(loop.body(), _ -> state);
        yield Fact.tuple(
            state.elements().stream()
                .map(it -> it.span() == Span.ALL_RUNS ? it : Fact.NONE)
                .toList());
      }
      case Attributes.Conditional(List<Computation> branches) -> {
        for (int i = 0; i < branches.size(); i++) {
          Fact operand = withinBranch(operands.get(i + 1));
          visit(branches.get(i), _ -> operand);
        }
        yield Fact.NONE;
      }
      default ->
          instruction.opcode() == Opcode.TUPLE
              ? Fact.tuple(operands)
              : computed(instruction, operands);
    };
  }

  private static Fact computed(Instruction instruction, List<Fact> operands) {
    Strategy strategy = Strategy.of(instruction);
    boolean sums = instruction.opcode() == Opcode.REDUCE || instruction.opcode() == Opcode.DOT;
    if (strategy != Strategy.FUSIBLE && !(strategy == Strategy.KERNEL && sums)) {
      return Fact.NONE;
    }
    Span span = Span.ALL_RUNS;
    double bytes = 0;
    for (Fact operand : operands) {
      span = operand.span().compareTo(span) < 0 ? operand.span() : span;
      bytes += (double) operand.bytes();
    }
    return new Fact(span, (long) bytes, List.of());
  }

  private static Fact stateIn(Computation body, Fact initial) {
    Instruction root = body.root();
    if (root.opcode() != Opcode.TUPLE) {
      return Fact.NONE;
    }
    return Fact.tuple(
        IntStream.range(0, root.operands().size())
            .mapToObj(
                i -> {
                  Instruction next = root.operand(i);
                  if (!next.attributes().equals(new Attributes.TupleIndex(i))
                      || next.operand(0).opcode() != Opcode.PARAMETER) {
                    return Fact.NONE;
                  }
                  boolean weight = initial.element(i).span() == Span.ALL_RUNS;
                  return Fact.lasting(weight ? Span.ALL_RUNS : Span.LOOP);
                })
            .toList());
  }

  /** Packing is not moved out of a branch for the sake of a loop around it. */
  private static Fact withinBranch(Fact fact) {
    return fact.span() == Span.ALL_RUNS
        ? fact
        : Fact.tuple(fact.elements().stream().map(FixedValues::withinBranch).toList());
  }
}
