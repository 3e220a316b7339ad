package dev.millrace.compiler.pass.loop;

import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.compiler.pass.simplify.ComponentSplitting;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.WhileLoop;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Carries the components of a variable on their own, when each trip takes it apart and stacks it
 * again.
 *
 * <pre>
 * while (...) y = concatenate(f(y[0], y[1]), g(y[0], y[1]))
 *   =>   while (...) (a, b) = (f(a, b), g(a, b))
 * </pre>
 */
public final class LoopStateSplitting {
  public static final Rule RULE =
      Rule.of("loop-state-splitting", LoopStateSplitting::rewrite, Opcode.WHILE);

  private static final int WHOLE = -1;

  private final WhileLoop loop;

  /** For each variable, the dimension along which it is split. */
  private final int[] dimensions;

  private LoopStateSplitting(WhileLoop loop) {
    this.loop = loop;
    this.dimensions = new int[loop.size()];
    Arrays.fill(dimensions, WHOLE);
    for (Instruction slice : loop.body().instructions()) {
      int variable =
          slice.opcode() == Opcode.SLICE ? WhileLoop.variableReadBy(slice.operand(0)) : -1;
      int along = variable < 0 ? WHOLE : ComponentSplitting.stackedAlong(loop.next(variable));
      if (along >= 0
          && sizesOf(slice).get(along) == 1
          && loop.next(variable).operands().size() > 1) {
        dimensions[variable] = along;
      }
    }
  }

  private static @Nullable Instruction rewrite(Instruction instruction, Builder builder) {
    WhileLoop loop = WhileLoop.of(instruction);
    return loop == null ? null : new LoopStateSplitting(loop).split(builder);
  }

  private @Nullable Instruction split(Builder builder) {
    if (Arrays.stream(dimensions).allMatch(dimension -> dimension == WHOLE)) {
      return null;
    }
    List<Instruction> results =
        builder.loop(
            unstack(loop.initial(), builder),
            (b, parts) -> loop.test(b, stack(parts, b)),
            (b, parts) -> unstack(loop.step(b, stack(parts, b)), b));
    return builder.tuple(stack(results, builder));
  }

  private List<Instruction> unstack(List<Instruction> state, Builder builder) {
    List<Instruction> parts = new ArrayList<>();
    for (int variable = 0; variable < state.size(); variable++) {
      Instruction whole = state.get(variable);
      int dimension = dimensions[variable];
      if (dimension == WHOLE) {
        parts.add(whole);
        continue;
      }
      List<Long> sizes = Axes.splice(sizesOf(whole), dimension, List.of());
      for (long i = 0; i < sizesOf(whole).get(dimension); i++) {
        parts.add(builder.reshape(builder.slice(whole, dimension, i, i + 1), sizes));
      }
    }
    return parts;
  }

  private List<Instruction> stack(List<Instruction> parts, Builder builder) {
    Iterator<Instruction> remaining = parts.iterator();
    List<Instruction> state = new ArrayList<>();
    for (int dimension : dimensions) {
      if (dimension == WHOLE) {
        state.add(remaining.next());
        continue;
      }
      List<Instruction> pieces = new ArrayList<>();
      for (Instruction piece : loop.next(state.size()).operands()) {
        pieces.add(builder.reshape(remaining.next(), sizesOf(piece)));
      }
      state.add(builder.concatenate(pieces, dimension));
    }
    return state;
  }
}
