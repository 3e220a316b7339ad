package dev.millrace.eval.linalg;

import dev.millrace.eval.array.Application;
import dev.millrace.eval.array.ElementAccess;
import dev.millrace.eval.array.Pacer;
import dev.millrace.eval.array.SlidingWindow;
import dev.millrace.eval.array.View;
import dev.millrace.eval.array.Walk;
import dev.millrace.eval.elementwise.Conversion;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.ConvolutionDimensions;
import dev.millrace.hlo.analysis.WorkingType;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;

/** Convolution of any rank, as a sum over each output element's window and input features. */
public final class Convolutions {
  private Convolutions() {}

  public static ArrayLiteral convolve(Application operation) {
    Attributes.Convolution convolution = operation.attributes(Attributes.Convolution.class);
    ConvolutionDimensions labels = convolution.dimensions();
    Pacer pacer = operation.pacer();
    int rank = convolution.window().size();
    List<Integer> inputOrder =
        Axes.join(labels.inputSpatial(), List.of(labels.inputBatch(), labels.inputFeature()));
    List<Integer> kernelOrder =
        Axes.join(
            labels.kernelSpatial(),
            List.of(labels.kernelOutputFeature(), labels.kernelInputFeature()));
    ArrayLiteral input = View.transpose(operation.operand(0), inputOrder, pacer);
    ElementType working = WorkingType.of(operation.instruction());
    ArrayLiteral kernel =
        Conversion.convert(
            View.transpose(operation.operand(1), kernelOrder, pacer), working, pacer);
    ArrayLiteral result = ArrayLiteral.allocate(operation.shape().withType(working));

    ArrayShape shape = result.shape();
    long batches = shape.dimension(labels.outputBatch());
    long features = shape.dimension(labels.outputFeature());
    long inputFeatures = input.shape().dimension(rank + 1);
    long depth = kernel.shape().dimension(rank + 1);
    List<Integer> outputOrder =
        Axes.join(labels.outputSpatial(), List.of(labels.outputBatch(), labels.outputFeature()));
    long[] outputStrides = ElementAccess.pick(shape.strides(), outputOrder);
    SlidingWindow window =
        new SlidingWindow(
            convolution.window(),
            Arrays.copyOf(ElementAccess.sizes(input.shape()), rank),
            input.shape().strides(),
            kernel.shape().strides(),
            pacer);
    ProductSum sum = ProductSum.of(input, kernel, working, pacer);
    long tapLength = features * depth;
    BitSet nonFiniteTaps = nonFiniteTaps(kernel, tapLength);

    Walk place = new Walk(ElementAccess.pick(ElementAccess.sizes(shape), outputOrder), pacer);
    while (place.next()) {
      // The output features are split evenly among the groups of either kind.
      long feature = place.index(rank + 1);
      long featureGroup = feature / (features / convolution.featureGroups());
      long batchGroup = feature / (features / convolution.batchGroups());
      long batch = batchGroup * batches + place.index(rank);
      long inputStart = batch * inputFeatures + featureGroup * depth;
      BitSet overPadding = nonFiniteTaps.isEmpty() ? nonFiniteTaps : (BitSet) nonFiniteTaps.clone();
      window.forEach(
          place,
          (pixel, weights) -> {
            sum.add(pixel + inputStart, weights + feature * depth, depth);
            if (!overPadding.isEmpty()) {
              overPadding.clear((int) (weights / tapLength));
            }
          });
      for (int tap = overPadding.nextSetBit(0); tap >= 0; tap = overPadding.nextSetBit(tap + 1)) {
        sum.addPadding(tap * tapLength + feature * depth, depth);
      }
      sum.finish(result, place.offset(outputStrides));
    }
    return Conversion.convert(result, operation.shape().type(), pacer);
  }

  /** The places of the window that have an infinite or NaN weight. Only there does padding show. */
  private static BitSet nonFiniteTaps(ArrayLiteral kernel, long tapLength) {
    BitSet taps = new BitSet();
    int parts = kernel.type().isComplex() ? 2 : 1;
    for (long i = 0; kernel.type().componentType().isFloat() && i < kernel.positions(); i++) {
      if (!Double.isFinite(kernel.getDouble(i))) {
        taps.set((int) (i / parts / tapLength));
      }
    }
    return taps;
  }
}
