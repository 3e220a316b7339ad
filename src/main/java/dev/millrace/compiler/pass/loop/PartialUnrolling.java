package dev.millrace.compiler.pass.loop;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.TripCount;
import dev.millrace.hlo.analysis.WhileLoop;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Makes one trip of several, in a long recurrence on a few floats. The copies fuse into one kernel,
 * so the state stays in registers between them, where each trip would wait for it to pass through
 * memory.
 *
 * <pre>
 * for (i = 0; i < 300; i++) x = f(x, i)   =>   for (i = 0; i < 300; i += 10) x = f(..f(x, i).., i + 9)
 * </pre>
 */
public final class PartialUnrolling {
  public static final Rule RULE =
      Rule.of("partial-unrolling", PartialUnrolling::rewrite, Opcode.WHILE);

  public static final int MAX_COPIES = 16;
  private static final int MIN_COPIES = 4;
  private static final int MIN_TRIPS = 8 * MAX_COPIES;
  private static final int MAX_OPERATIONS = 64;

  /** What one vector holds. */
  private static final int MAX_ELEMENTS = 16;

  private PartialUnrolling() {}

  private static @Nullable Instruction rewrite(Instruction instruction, Builder builder) {
    WhileLoop loop = WhileLoop.of(instruction);
    TripCount.Counter counter = loop == null ? null : TripCount.counter(loop);
    if (loop == null || counter == null || counter.trips() < MIN_TRIPS) {
      return null;
    }
    List<Instruction> operations =
        loop.body().instructions().stream().filter(PartialUnrolling::isOperation).toList();
    int copies = Math.min(MAX_COPIES, MAX_OPERATIONS / Math.max(1, operations.size()));
    if (copies < MIN_COPIES
        || !operations.stream().allMatch(PartialUnrolling::staysInRegisters)
        || operations.stream().noneMatch(it -> it.arrayShape().type().componentType().isFloat())) {
      return null;
    }
    Instruction start =
        builder.tuple(steps(loop, builder, loop.initial(), counter.trips() % copies));
    Computation body =
        builder.computation(
            loop.body().name(),
            List.of(start.shape()),
            (inner, state) ->
                inner.tuple(steps(loop, inner, inner.unpack(state.getFirst()), copies)));
    return builder.make(Opcode.WHILE, List.of(start), new Attributes.While(loop.condition(), body));
  }

  private static List<Instruction> steps(
      WhileLoop loop, Builder builder, List<Instruction> initial, long count) {
    List<Instruction> state = initial;
    for (long step = 0; step < count; step++) {
      state = loop.step(builder, state);
    }
    return state;
  }

  private static boolean isOperation(Instruction instruction) {
    return switch (instruction.opcode()) {
      case PARAMETER, GET_TUPLE_ELEMENT, TUPLE, CONSTANT, BROADCAST, RESHAPE -> false;
      default -> true;
    };
  }

  private static boolean staysInRegisters(Instruction operation) {
    return (operation.isElementwise() || operation.opcode() == Opcode.DYNAMIC_SLICE)
        && operation.arrayShape().elementCount() <= MAX_ELEMENTS;
  }
}
