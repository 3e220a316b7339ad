package dev.millrace.hlo.verify;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import java.util.List;

/** The shape that an opcode gives for its operands and attributes, which it checks on the way. */
public final class ShapeInference {
  private ShapeInference() {}

  /**
   * Infers a shape. Its layout, and which dimensions it marks as dynamic, mean nothing.
   *
   * @throws MillraceException if the operands or attributes break a rule, or if only a declared
   *     shape could tell, as for {@code reshape}
   */
  public static Shape infer(Opcode opcode, List<Instruction> operands, Attributes attributes) {
    return infer(new ShapeQuery(opcode, operands, attributes, null));
  }

  /** The same for a dot or a convolution, whose type does not follow from its operands. */
  public static Shape infer(
      Opcode opcode, List<Instruction> operands, Attributes attributes, ElementType type) {
    return infer(new ShapeQuery(opcode, operands, attributes, ArrayShape.of(type)));
  }

  static Shape infer(ShapeQuery op) {
    try {
      return switch (op.opcode().group()) {
        case UNARY -> ElementwiseRules.unary(op);
        case BINARY -> ElementwiseRules.binary(op);
        case TERNARY -> ElementwiseRules.ternary(op);
        case MOVEMENT, DYNAMIC_SHAPE -> MovementRules.infer(op);
        case COMPUTE -> compute(op);
        case STRUCTURE -> ControlRules.infer(op);
        case COLLECTIVE -> CollectiveRules.infer(op);
        case EFFECT -> EffectRules.infer(op);
      };
    } catch (ArithmeticException e) {
      throw new MillraceException(Fault.TOO_LARGE, "its sizes overflow 64 bits", e);
    }
  }

  private static Shape compute(ShapeQuery op) {
    return switch (op.opcode()) {
      case BATCH_NORM_GRAD, BATCH_NORM_INFERENCE, BATCH_NORM_TRAINING -> NumericRules.batchNorm(op);
      case CHOLESKY -> NumericRules.cholesky(op);
      case FFT -> NumericRules.fft(op);
      case TRIANGULAR_SOLVE -> NumericRules.triangularSolve(op);
      case CONVOLUTION -> ContractionRules.convolution(op);
      case DOT -> ContractionRules.dot(op);
      case RAGGED_DOT -> ContractionRules.raggedDot(op);
      case MAP -> ReductionRules.map(op);
      case REDUCE -> ReductionRules.reduce(op);
      case REDUCE_WINDOW -> ReductionRules.reduceWindow(op);
      case SELECT_AND_SCATTER -> ReductionRules.selectAndScatter(op);
      case SORT -> ReductionRules.sort(op);
      case TOPK -> ReductionRules.topK(op);
      case SCATTER -> IndexingRules.scatter(op);
      case RNG_BIT_GENERATOR -> EffectRules.randomBits(op);
      case CUSTOM_CALL -> ControlRules.customCall(op);
      default -> throw noRule(op);
    };
  }

  static IllegalStateException noRule(ShapeQuery op) {
    return new IllegalStateException("no shape rule for " + op.opcode());
  }
}
