package dev.millrace.compiler.pass.loop;

import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.Constants;
import dev.millrace.hlo.analysis.TripCount;
import dev.millrace.hlo.analysis.WhileLoop;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import java.math.BigInteger;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Replaces a loop by copies of its body: always for no trip or one, and for a few trips when the
 * copies can fuse into one kernel, as do the five rounds of JAX's ThreeFry.
 *
 * <pre>
 * for (i = 0; i < 2; i++) x = f(x, i)      =>   x = f(f(x, 0), 1)
 * </pre>
 */
public final class LoopUnrolling {
  public static final Rule RULE = Rule.of("loop-unrolling", LoopUnrolling::rewrite, Opcode.WHILE);

  public static final int MAX_TRIPS = 8;
  private static final int MAX_INSTRUCTIONS = 640;

  /** Moving this few elements about does not stop a fusion from paying. */
  private static final int SMALL_ELEMENTS = 64;

  private LoopUnrolling() {}

  private static @Nullable Instruction rewrite(Instruction instruction, Builder builder) {
    WhileLoop loop = WhileLoop.of(instruction);
    if (loop == null || loop.condition().hasEffect()) {
      return null;
    }
    if (BigInteger.ZERO.equals(Constants.integer(loop.condition().root()))) {
      return instruction.operand(0);
    }
    TripCount.Counter counter = TripCount.counter(loop);
    if (counter == null || (counter.trips() > 1 && !pays(loop, counter.trips()))) {
      return null;
    }
    List<Instruction> state = loop.initial();
    for (long trip = 0; trip < counter.trips(); trip++) {
      state = loop.step(builder, state);
    }
    return builder.tuple(state);
  }

  private static boolean pays(WhileLoop loop, long trips) {
    List<Instruction> body = loop.body().instructions();
    return trips <= MAX_TRIPS
        && trips * body.size() <= MAX_INSTRUCTIONS
        && body.stream().allMatch(LoopUnrolling::fuses);
  }

  private static boolean fuses(Instruction instruction) {
    return switch (instruction.opcode()) {
      case PARAMETER, GET_TUPLE_ELEMENT, TUPLE, CONSTANT, BROADCAST, IOTA, RESHAPE -> true;
      case DYNAMIC_UPDATE_SLICE -> false;
      default ->
          instruction.isElementwise()
              || (instruction.opcode().group() == Opcode.Group.MOVEMENT
                  && instruction.arrayShape().elementCount() <= SMALL_ELEMENTS);
    };
  }
}
