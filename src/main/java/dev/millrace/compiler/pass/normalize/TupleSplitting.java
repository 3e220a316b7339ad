package dev.millrace.compiler.pass.normalize;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.TokenLiteral;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleLiteral;
import dev.millrace.tensor.TupleShape;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Leaves constants and selects of arrays only.
 *
 * <pre>
 * c = (s32[], f32[]) constant((1, 2))      =>   c = tuple(constant(1), constant(2))
 * </pre>
 */
public final class TupleSplitting {
  public static final Rule RULE =
      Rule.of("tuple-splitting", TupleSplitting::rewrite, Opcode.CONSTANT, Opcode.SELECT);

  private TupleSplitting() {}

  private static @Nullable Instruction rewrite(Instruction instruction, Builder builder) {
    if (instruction.shape() instanceof ArrayShape) {
      return null;
    }
    if (instruction.attributes() instanceof Attributes.Constant(Literal value)) {
      return constant(value, builder);
    }
    return select(instruction.operand(0), instruction.operand(1), instruction.operand(2), builder);
  }

  private static Instruction constant(Literal value, Builder builder) {
    return switch (value) {
      case ArrayLiteral array -> builder.constant(array);
      case TokenLiteral token -> builder.zeros(token.shape());
      case TupleLiteral tuple ->
          builder.tuple(tuple.elements().stream().map(e -> constant(e, builder)).toList());
    };
  }

  /** Chooses between two values of any shape by one scalar predicate. */
  public static Instruction select(
      Instruction predicate, Instruction onTrue, Instruction onFalse, Builder builder) {
    return switch (onTrue.shape()) {
      case ArrayShape array ->
          builder.select(builder.splat(predicate, array.dimensions()), onTrue, onFalse);
      case TokenShape _ -> onTrue;
      case TupleShape tuple ->
          builder.tuple(
              IntStream.range(0, tuple.elements().size())
                  .mapToObj(
                      i ->
                          select(
                              predicate,
                              builder.element(onTrue, i),
                              builder.element(onFalse, i),
                              builder))
                  .toList());
    };
  }
}
