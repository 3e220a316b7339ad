package dev.millrace.compiler.pass.loop;

import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.WhileLoop;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayShape;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Computes before a loop what is the same on every trip. Index maps stay inside, where they cost
 * nothing, and so does arithmetic whose result is larger than what it reads.
 *
 * <pre>
 * while (...) x = x * broadcast(exp(a))      =>   e = exp(a); while (...) x = x * broadcast(e)
 * </pre>
 */
public final class InvariantHoisting {
  public static final Rule RULE =
      Rule.of("invariant-hoisting", InvariantHoisting::rewrite, Opcode.WHILE);

  private final WhileLoop loop;

  /** For each invariant instruction, the bytes that a user inside the loop would have to read. */
  private final Map<Instruction, Long> footprints = new HashMap<>();

  private final Set<Instruction> worthStoring = new HashSet<>();

  private InvariantHoisting(WhileLoop loop) {
    this.loop = loop;
    loop.body().instructions().forEach(this::classify);
  }

  private static @Nullable Instruction rewrite(Instruction instruction, Builder builder) {
    WhileLoop loop = WhileLoop.of(instruction);
    return loop == null ? null : new InvariantHoisting(loop).hoist(builder);
  }

  private void classify(Instruction instruction) {
    long own = instruction.shape().leaves().stream().mapToLong(ArrayShape::byteSize).sum();
    int variable = WhileLoop.variableReadBy(instruction);
    if (instruction.opcode() == Opcode.CONSTANT || (variable >= 0 && loop.isInvariant(variable))) {
      footprints.put(instruction, own);
      return;
    }
    if (!isMovable(instruction)
        || !instruction.operands().stream().allMatch(footprints::containsKey)) {
      return;
    }
    long read =
        instruction.operands().stream().mapToLong(o -> footprints.getOrDefault(o, 0L)).sum();
    boolean pays =
        switch (instruction.opcode().group()) {
          case MOVEMENT -> false;
          case COMPUTE, STRUCTURE -> true;
          default -> own <= read || instruction.arrayShape().rank() == 0;
        };
    if (pays && instruction.shape() instanceof ArrayShape) {
      worthStoring.add(instruction);
    }
    footprints.put(instruction, pays ? own : Math.min(own, read));
  }

  /** An inner loop stays: it might not end, and the outer one might never have started it. */
  private static boolean isMovable(Instruction instruction) {
    return !instruction.hasEffect()
        && (instruction.opcode().group() != Opcode.Group.STRUCTURE
            || instruction.opcode() == Opcode.GET_TUPLE_ELEMENT);
  }

  /** The stored values that are still read inside the loop. */
  private List<Instruction> boundary() {
    Set<Instruction> needed = new HashSet<>(List.of(loop.body().root()));
    for (Instruction instruction : loop.body().instructions().reversed()) {
      if (instruction.hasEffect()
          || (needed.contains(instruction) && !worthStoring.contains(instruction))) {
        needed.addAll(instruction.operands());
      }
    }
    return loop.body().instructions().stream()
        .filter(instruction -> needed.contains(instruction) && worthStoring.contains(instruction))
        .toList();
  }

  private @Nullable Instruction hoist(Builder builder) {
    List<Instruction> hoisted = boundary();
    if (hoisted.isEmpty()) {
      return null;
    }
    Map<Instruction, Instruction> outside = new HashMap<>();
    outside.put(loop.body().parameters().getFirst(), builder.tuple(loop.initial()));
    loop.body().instructions().stream()
        .filter(footprints::containsKey)
        .forEachOrdered(invariant -> outside.put(invariant, builder.copy(invariant, outside)));
    int size = loop.size();
    List<Instruction> results =
        builder.loop(
            Axes.join(loop.initial(), hoisted.stream().map(outside::get).toList()),
            (b, state) -> loop.test(b, state.subList(0, size)),
            (b, state) -> {
              List<Instruction> carried = state.subList(size, state.size());
              Map<Instruction, Instruction> given = new HashMap<>();
              Axes.range(hoisted.size()).forEach(i -> given.put(hoisted.get(i), carried.get(i)));
              Instruction next =
                  b.inline(loop.body(), List.of(b.tuple(state.subList(0, size))), given);
              return Axes.join(b.unpack(next), carried);
            });
    return builder.tuple(results.subList(0, size));
  }
}
