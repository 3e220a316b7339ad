package dev.millrace.compiler.pass.simplify;

import dev.millrace.eval.Effects;
import dev.millrace.eval.Evaluator;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.Constants;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Lifting;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Computes at compile time what depends on constants alone, with the reference evaluator. Large
 * broadcasts and iotas are never written out, and a constant of one repeated value becomes one.
 *
 * <pre>
 * y = add(constant({1, 2}), constant({3, 2}))      =>   y = broadcast(constant(4))
 * </pre>
 */
public final class ConstantFolding {

  /** An array this small may be made out of nothing. */
  private static final long SMALL_ELEMENTS = 256;

  /** Element operations on larger arrays, for one run of the pass. */
  private static final long WORK_LIMIT = 1 << 18;

  private final Evaluator evaluator = new Evaluator(Effects.none());
  private long workLeft = WORK_LIMIT;

  /** A rule with a budget of its own. */
  public static Rule rule() {
    return new Rule("constant-folding", new ConstantFolding()::rewrite, _ -> true);
  }

  private @Nullable Instruction rewrite(Instruction instruction, Builder builder) {
    if (instruction.attributes() instanceof Attributes.Constant(ArrayLiteral value)) {
      return asBroadcast(value, builder);
    }
    if (!(instruction.shape() instanceof ArrayShape shape) || !isFoldable(instruction)) {
      return null;
    }
    if (instruction.opcode() == Opcode.RESHAPE
        && instruction.operand(0).attributes() instanceof Attributes.Constant(ArrayLiteral value)) {
      return builder.constant(new ArrayLiteral(shape, value.data()));
    }
    return isAffordable(instruction) ? builder.constant(evaluate(instruction).asArray()) : null;
  }

  private static @Nullable Instruction asBroadcast(ArrayLiteral value, Builder builder) {
    MemorySegment data = value.data();
    int width = value.type().bytes();
    if (value.shape().rank() == 0
        || data.byteSize() == 0
        || data.asSlice(width).mismatch(data.asSlice(0, data.byteSize() - width)) >= 0) {
      return null;
    }
    ArrayLiteral scalar = ArrayLiteral.allocate(ArrayShape.of(value.type()));
    scalar.data().copyFrom(data.asSlice(0, width));
    return builder.splat(builder.constant(scalar), value.shape().dimensions());
  }

  private static boolean isFoldable(Instruction instruction) {
    Opcode opcode = instruction.opcode();
    boolean bounded =
        switch (opcode) {
          case BROADCAST, IOTA -> false;
          case DOT -> true;
          case REDUCE -> Lifting.isPossible(instruction.attributes().computations().getFirst());
          default -> opcode.isElementwise() || opcode.group() == Opcode.Group.MOVEMENT;
        };
    return bounded && instruction.operands().stream().allMatch(Constants::isKnown);
  }

  private boolean isAffordable(Instruction instruction) {
    long stored = 0;
    long largest = instruction.arrayShape().elementCount();
    for (Instruction operand : instruction.operands()) {
      long count = operand.arrayShape().elementCount();
      stored += operand.opcode() == Opcode.CONSTANT ? count : 0;
      largest = Math.max(largest, count);
    }
    if (largest <= SMALL_ELEMENTS) {
      return true;
    }
    if (instruction.opcode() == Opcode.DOT || largest > Math.min(stored, workLeft)) {
      return false;
    }
    workLeft -= largest;
    return true;
  }

  // Recurses twice at most: an operand is a constant or an iota, or a broadcast of one.
  private Literal evaluate(Instruction instruction) {
    List<Literal> operands = instruction.operands().stream().map(this::evaluate).toList();
    return evaluator.evaluate(instruction, operands);
  }
}
