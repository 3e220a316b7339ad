package dev.millrace.hlo;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A function: instructions in an order in which each follows its operands, and in which those with
 * effects must run. Equality is identity.
 */
public final class Computation {
  private final String name;
  private final List<Instruction> instructions;
  private final List<Instruction> parameters;
  private final Instruction root;
  private final List<Computation> callees;
  private final Set<Opcode> opcodes = EnumSet.noneOf(Opcode.class);
  private final boolean hasEffect;
  private volatile @Nullable List<Computation> withCallees;

  public Computation(String name, List<Instruction> instructions, Instruction root) {
    this.name = name;
    this.instructions = List.copyOf(instructions);
    this.root = root;
    this.parameters =
        instructions.stream()
            .filter(instruction -> instruction.opcode() == Opcode.PARAMETER)
            .sorted(Comparator.comparingInt(p -> p.attributes(Attributes.Parameter.class).number()))
            .toList();
    Set<Computation> called = new LinkedHashSet<>();
    for (Instruction instruction : instructions) {
      called.addAll(instruction.attributes().computations());
      opcodes.add(instruction.opcode());
    }
    this.callees = List.copyOf(called);
    callees.forEach(callee -> opcodes.addAll(callee.opcodes));
    this.hasEffect =
        uses(Opcode::hasEffect)
            || (opcodes.contains(Opcode.CUSTOM_CALL)
                && instructions.stream().anyMatch(Instruction::hasEffect));
  }

  public String name() {
    return name;
  }

  public List<Instruction> instructions() {
    return instructions;
  }

  /** The parameters, by number. */
  public List<Instruction> parameters() {
    return parameters;
  }

  public Instruction root() {
    return root;
  }

  /** What its instructions call, each once, in the order of first use. */
  public List<Computation> callees() {
    return callees;
  }

  /** Whether it, or anything that it calls, has such an opcode. This takes no walk. */
  public boolean uses(Predicate<Opcode> wanted) {
    for (Opcode opcode : opcodes) {
      if (wanted.test(opcode)) {
        return true;
      }
    }
    return false;
  }

  public boolean hasEffect() {
    return hasEffect;
  }

  /** Every pass asks an entry for these, and most passes leave the entry as it is. */
  List<Computation> withCallees() {
    List<Computation> order = withCallees;
    if (order == null) {
      order = calleesFirst();
      withCallees = order;
    }
    return order;
  }

  private List<Computation> calleesFirst() {
    record Visit(Computation computation, Iterator<Computation> callees) {
      Visit(Computation computation) {
        this(computation, computation.callees().iterator());
      }
    }
    List<Computation> order = new ArrayList<>();
    Set<Computation> seen = new HashSet<>();
    Deque<Visit> path = new ArrayDeque<>(List.of(new Visit(this)));
    while (!path.isEmpty()) {
      Iterator<Computation> callees = path.element().callees();
      if (!callees.hasNext()) {
        order.add(path.pop().computation());
        continue;
      }
      Computation callee = callees.next();
      if (seen.add(callee)) {
        path.push(new Visit(callee));
      }
    }
    return List.copyOf(order);
  }

  @Override
  public String toString() {
    return name;
  }
}
