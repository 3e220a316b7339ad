package dev.millrace.hlo.analysis;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Lifting;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * What a comparator of the form {@code compare(f(a), f(b))} orders by.
 *
 * @param key the comparator's instruction for {@code f(a)}, which reads only even parameters
 * @param operands the sort's operands that the key reads
 */
public record SortKey(
    Instruction key, Set<Integer> operands, boolean descending, boolean totalOrder) {
  private record Pair(Instruction first, Instruction second) {}

  /** The key of a normalized sort: its comparator has one, and that reads only operand 0. */
  public static Optional<SortKey> of(Computation comparator) {
    return Lifting.isPossible(comparator)
        ? ofComparison(comparator.root()).filter(key -> key.operands.equals(Set.of(0)))
        : Optional.empty();
  }

  /** The keys of a lexicographic comparator, most significant first; empty for any other. */
  public static List<SortKey> lexicographic(Computation comparator) {
    List<SortKey> keys = new ArrayList<>();
    Instruction rest = comparator.root();
    while (true) {
      Instruction less = rest;
      Instruction equal = rest;
      if (rest.opcode() == Opcode.OR && rest.operand(1).opcode() == Opcode.AND) {
        less = rest.operand(0);
        equal = rest.operand(1).operand(0);
        rest = rest.operand(1).operand(1);
      } else if (rest.opcode() == Opcode.SELECT) {
        equal = rest.operand(0);
        less = rest.operand(2);
        rest = rest.operand(1);
      }
      Optional<SortKey> key = ofComparison(less);
      if (key.isEmpty()) {
        return List.of();
      }
      keys.add(key.get());
      if (less.equals(rest) && equal.equals(rest)) {
        return keys;
      }
      if (!equal.operands().equals(less.operands())
          || !equal
              .attributes()
              .equals(new Attributes.Compare(Direction.EQ, key.get().totalOrder))) {
        return List.of();
      }
    }
  }

  public Attributes.Compare comparison() {
    return new Attributes.Compare(descending ? Direction.GT : Direction.LT, totalOrder);
  }

  private static Optional<SortKey> ofComparison(Instruction comparison) {
    if (!(comparison.attributes() instanceof Attributes.Compare(Direction way, boolean total))
        || (way != Direction.LT && way != Direction.GT)) {
      return Optional.empty();
    }
    Instruction left = comparison.operand(0);
    Instruction right = comparison.operand(1);
    return mirroredOperands(left, right)
        .map(read -> new SortKey(left, read, way == Direction.GT, total))
        .or(
            () ->
                mirroredOperands(right, left)
                    .map(read -> new SortKey(right, read, way == Direction.LT, total)));
  }

  /**
   * The operands read, if both are one function: the first of {@code a}, the second of {@code b}.
   */
  private static Optional<Set<Integer>> mirroredOperands(Instruction first, Instruction second) {
    Set<Integer> read = new HashSet<>();
    Set<Pair> seen = new HashSet<>();
    Deque<Pair> pending = new ArrayDeque<>(List.of(new Pair(first, second)));
    while (!pending.isEmpty()) {
      Pair pair = pending.pop();
      Instruction a = pair.first;
      Instruction b = pair.second;
      Attributes expected = a.attributes();
      if (expected instanceof Attributes.Parameter(int number)) {
        if (number % 2 != 0) {
          return Optional.empty();
        }
        read.add(number / 2);
        expected = new Attributes.Parameter(number + 1);
      }
      if (a.opcode() != b.opcode()
          || !a.shape().equals(b.shape())
          || !expected.equals(b.attributes())) {
        return Optional.empty();
      }
      for (int i = 0; i < a.operands().size(); i++) {
        Pair next = new Pair(a.operand(i), b.operand(i));
        if (seen.add(next)) {
          pending.push(next);
        }
      }
    }
    return Optional.of(Set.copyOf(read));
  }
}
