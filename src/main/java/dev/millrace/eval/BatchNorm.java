package dev.millrace.eval;

import dev.millrace.eval.array.Application;
import dev.millrace.eval.array.ElementAccess;
import dev.millrace.hlo.Attributes;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.TupleLiteral;
import java.util.List;
import java.util.function.LongToDoubleFunction;

/** Batch normalization, computed in f64. */
final class BatchNorm {
  private final Application operation;
  private final ArrayLiteral input;
  private final ArrayLiteral scale;
  private final double epsilon;
  private final int features;
  private final long featureStride;
  private final double perFeature;

  private BatchNorm(Application operation) {
    Attributes.BatchNorm attributes = operation.attributes(Attributes.BatchNorm.class);
    this.operation = operation;
    input = operation.operand(0);
    scale = operation.operand(1);
    epsilon = attributes.epsilon();
    features = ElementAccess.heapLength(input.shape().dimension(attributes.featureIndex()));
    featureStride = input.shape().strides()[attributes.featureIndex()];
    perFeature = (double) input.positions() / features;
  }

  static Literal inference(Application operation) {
    return new BatchNorm(operation)
        .normalize(operation.operand(3).toDoubles(), operation.operand(4).toDoubles());
  }

  static Literal training(Application operation) {
    BatchNorm norm = new BatchNorm(operation);
    double[] mean = norm.sums(i -> norm.input.getDouble(i), norm.perFeature);
    double[] variance = norm.sums(i -> Math.pow(norm.centred(i, mean), 2), norm.perFeature);
    return TupleLiteral.of(
        norm.normalize(mean, variance), norm.vector(1, mean), norm.vector(2, variance));
  }

  static Literal gradient(Application operation) {
    return new BatchNorm(operation)
        .gradient(
            operation.operand(2).toDoubles(),
            operation.operand(3).toDoubles(),
            operation.operand(4));
  }

  private Literal gradient(double[] mean, double[] variance, ArrayLiteral incoming) {
    LongToDoubleFunction normalized = i -> centred(i, mean) / deviation(i, variance);
    double[] ofOffset = sums(incoming::getDouble, 1);
    double[] ofScale = sums(i -> incoming.getDouble(i) * normalized.applyAsDouble(i), 1);
    ArrayLiteral ofInput =
        tabulate(
            i -> {
              int f = feature(i);
              double shared = (ofOffset[f] + normalized.applyAsDouble(i) * ofScale[f]) / perFeature;
              return scale.getDouble(f) / deviation(i, variance) * (incoming.getDouble(i) - shared);
            });
    return TupleLiteral.of(ofInput, vector(1, ofScale), vector(2, ofOffset));
  }

  private ArrayLiteral normalize(double[] mean, double[] variance) {
    ArrayLiteral offset = operation.operand(2);
    return tabulate(
        i ->
            centred(i, mean) / deviation(i, variance) * scale.getDouble(feature(i))
                + offset.getDouble(feature(i)));
  }

  private int feature(long index) {
    return (int) (index / featureStride % features);
  }

  private double centred(long index, double[] mean) {
    return input.getDouble(index) - mean[feature(index)];
  }

  private double deviation(long index, double[] variance) {
    return Math.sqrt(variance[feature(index)] + epsilon);
  }

  private double[] sums(LongToDoubleFunction term, double divisor) {
    double[] sums = new double[features];
    for (long i = 0; i < input.positions(); i++) {
      sums[feature(i)] += term.applyAsDouble(i);
      operation.pacer().advance(1);
    }
    for (int f = 0; f < features; f++) {
      sums[f] /= divisor;
    }
    return sums;
  }

  private ArrayLiteral tabulate(LongToDoubleFunction element) {
    ArrayLiteral result = ArrayLiteral.allocate(input.shape());
    for (long i = 0; i < result.positions(); i++) {
      result.setDouble(i, element.applyAsDouble(i));
      operation.pacer().advance(1);
    }
    return result;
  }

  private ArrayLiteral vector(int leaf, double[] values) {
    List<ArrayShape> shapes = operation.instruction().shape().leaves();
    return ArrayLiteral.ofDoubles(ArrayShape.of(shapes.get(leaf).type(), features), values);
  }
}
