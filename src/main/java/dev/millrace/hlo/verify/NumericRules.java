package dev.millrace.hlo.verify;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.List;

/** Rules for linear algebra, Fourier transforms and batch normalization. */
final class NumericRules {
  private NumericRules() {}

  static ArrayShape cholesky(ShapeQuery op) {
    op.arity(1);
    op.attributes(Attributes.Cholesky.class);
    return squareMatrices(op);
  }

  static ArrayShape triangularSolve(ShapeQuery op) {
    op.arity(2);
    boolean leftSide = op.attributes(Attributes.TriangularSolve.class).leftSide();
    ArrayShape a = squareMatrices(op);
    ArrayShape b = op.array(1);
    op.expectLength("the dimensions of the right-hand side", b.dimensions(), a.rank());
    int free = a.rank() - (leftSide ? 1 : 2);
    op.expectOperand(1, MovementRules.resized(a, free, b.dimension(free)));
    return b;
  }

  private static ArrayShape squareMatrices(ShapeQuery op) {
    ArrayShape a = op.array(0);
    op.require(
        (a.type().isFloat() || a.type().isComplex())
            && a.rank() >= 2
            && a.dimension(a.rank() - 2) == a.dimension(a.rank() - 1),
        "it takes square matrices of floats or complex numbers, not %s",
        a);
    return a;
  }

  static ArrayShape fft(ShapeQuery op) {
    ArrayShape operand = op.onlyArray();
    Attributes.Fft fft = op.attributes(Attributes.Fft.class);
    List<Long> lengths = fft.lengths();
    op.expectRange("the rank of fft_length", lengths.size(), 1, Math.min(3, operand.rank()));
    lengths.forEach(length -> op.expectRange("fft_length", length, 0));
    ElementType component = operand.type().componentType();
    op.require(
        component == ElementType.F32 || component == ElementType.F64,
        "it does not take operands of type %s",
        operand.type());
    boolean keepsShape =
        fft.kind() == Attributes.Fft.Kind.FFT || fft.kind() == Attributes.Fft.Kind.IFFT;
    if (keepsShape && operand.type().isComplex() && operand.elementCount() == 0) {
      return operand;
    }
    List<Long> sizes =
        new ArrayList<>(operand.dimensions().subList(0, operand.rank() - lengths.size()));
    sizes.addAll(lengths);
    ArrayShape complex =
        ArrayShape.of(component == ElementType.F32 ? ElementType.C64 : ElementType.C128, sizes);
    long length = lengths.getLast();
    ArrayShape half =
        MovementRules.resized(complex, operand.rank() - 1, length == 0 ? 0 : length / 2 + 1);
    ArrayShape real = complex.withType(component);
    List<ArrayShape> signature =
        switch (fft.kind()) {
          case FFT, IFFT -> List.of(complex, complex);
          case RFFT -> List.of(real, half);
          case IRFFT -> List.of(half, real);
        };
    op.expectOperand(0, signature.getFirst());
    return signature.getLast();
  }

  static Shape batchNorm(ShapeQuery op) {
    op.arity(op.opcode() == Opcode.BATCH_NORM_TRAINING ? 3 : 5);
    ArrayShape operand = op.array(0);
    int feature = op.attributes(Attributes.BatchNorm.class).featureIndex();
    op.expectDimension("feature_index", feature, operand.rank());
    op.require(operand.type().isFloat(), "it does not take operands of type %s", operand.type());
    ArrayShape perFeature = ArrayShape.of(operand.type(), operand.dimension(feature));
    for (int i = 1; i < op.count(); i++) {
      op.expectOperand(i, op.opcode() == Opcode.BATCH_NORM_GRAD && i == 4 ? operand : perFeature);
    }
    return op.opcode() == Opcode.BATCH_NORM_INFERENCE
        ? operand
        : TupleShape.of(operand, perFeature, perFeature);
  }
}
