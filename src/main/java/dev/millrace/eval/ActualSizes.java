package dev.millrace.eval;

import dev.millrace.eval.array.Application;
import dev.millrace.eval.array.ElementAccess;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.ConvolutionDimensions;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;

/**
 * The sizes of an operation's result, given its operands' actual sizes. A static dimension is cut
 * to the dynamic one that it must agree with, as when a broadcast is added to a dynamic array. Two
 * dynamic ones must be equal, except that an elementwise operation repeats one of size 1.
 */
final class ActualSizes {
  private final Application operation;
  private final long[][] operands;
  private final List<Set<Integer>> dynamic = new ArrayList<>();
  private final long[] result;

  ActualSizes(Application operation) {
    this.operation = operation;
    operands =
        operation.operands().stream()
            .map(o -> ElementAccess.sizes(o.shape()))
            .toArray(long[][]::new);
    for (ArrayLiteral operand : operation.operands()) {
      ArrayShape bounds = operation.instruction().operand(dynamic.size()).arrayShape();
      dynamic.add(shortened(operand.shape(), bounds));
      dynamic.getLast().addAll(DynamicMarks.of(operand));
    }
    result = infer(ElementAccess.sizes(operation.instruction().shape().leaves().getFirst()));
  }

  /** The sizes to which an operand must be cut or repeated. */
  long[] operand(int index) {
    return operands[index];
  }

  ArrayShape result(int leaf, ArrayShape declared) {
    long[] first = ElementAccess.sizes(operation.instruction().shape().leaves().getFirst());
    long[] own = ElementAccess.sizes(declared);
    long[] sizes = leaf == 0 || Arrays.equals(own, first) ? result : own;
    return new ArrayShape(
        declared.type(), Arrays.stream(sizes).boxed().toList(), declared.layout(), Set.of());
  }

  /** The dynamic dimensions of a result. The text marks some that come from static ones. */
  Set<Integer> dynamicDimensions(ArrayShape actual, ArrayShape declared) {
    Set<Integer> marks = shortened(actual, declared);
    if (operation.opcode() == Opcode.BROADCAST) {
      dynamic.getFirst().forEach(d -> marks.add(dimensions().get(d)));
    } else if (operation.opcode() == Opcode.TRANSPOSE) {
      dynamic.getFirst().forEach(d -> marks.add(dimensions().indexOf(d)));
    } else if (isElementwise()) {
      dynamic.forEach(marks::addAll);
    } else if (dynamic.stream().anyMatch(dimensions -> !dimensions.isEmpty())) {
      marks.addAll(declared.dynamicDimensions());
    }
    return marks;
  }

  private static Set<Integer> shortened(ArrayShape actual, ArrayShape bounds) {
    Set<Integer> dimensions = new HashSet<>(Axes.range(actual.rank()));
    dimensions.removeIf(d -> actual.dimension(d) == bounds.dimension(d));
    return dimensions;
  }

  private boolean isElementwise() {
    return operation.opcode().isElementwise() || operation.opcode() == Opcode.MAP;
  }

  private long[] infer(long[] bounds) {
    if (isElementwise()) {
      return agreeAll(0, operands.length);
    }
    return switch (operation.opcode()) {
      case IOTA -> bounds;
      case SORT -> agreeAll(0, operands.length);
      case REVERSE, BATCH_NORM_INFERENCE, BATCH_NORM_TRAINING -> operands[0];
      case BATCH_NORM_GRAD -> agree(0, all(0), 4, all(4));
      case BITCAST_CONVERT -> {
        int leading = Math.min(bounds.length, operands[0].length);
        requireStatic(0, all(0).subList(leading, operands[0].length));
        yield withLeading(bounds, leading);
      }
      case TRANSPOSE -> ElementAccess.pick(operands[0], dimensions());
      case BROADCAST -> broadcast(bounds);
      case RESHAPE -> reshape(bounds);
      case CONCATENATE -> concatenate();
      case SLICE -> slice();
      case PAD -> pad();
      case DYNAMIC_SLICE -> tabulate(bounds.length, d -> Math.min(bounds[d], operands[0][d]));
      case DYNAMIC_UPDATE_SLICE -> {
        Arrays.setAll(operands[1], d -> Math.min(operands[0][d], operands[1][d]));
        yield operands[0];
      }
      case REDUCE -> {
        long[] input = agreeAll(0, operands.length / 2);
        List<Integer> reduced = operation.attributes(Attributes.Reduce.class).dimensions();
        yield ElementAccess.pick(input, Axes.except(input.length, reduced));
      }
      case REDUCE_WINDOW ->
          windowed(
              operation.attributes(Attributes.ReduceWindow.class).window(),
              agreeAll(0, operands.length / 2));
      case SELECT_AND_SCATTER -> {
        List<WindowDimension> window =
            operation.attributes(Attributes.SelectAndScatter.class).window();
        if (!Arrays.equals(operands[1], windowed(window, operands[0]))) {
          throw unsupported();
        }
        yield operands[0];
      }
      case TOPK -> {
        int last = bounds.length - 1;
        yield tabulate(last + 1, d -> Math.min(operands[0][d], bounds[d]));
      }
      case FFT ->
          unchangedPast(
              bounds, bounds.length - operation.attributes(Attributes.Fft.class).lengths().size());
      case CHOLESKY -> unchangedPast(bounds, bounds.length - 2);
      case TRIANGULAR_SOLVE -> {
        List<Integer> matrix = all(0).subList(bounds.length - 2, bounds.length);
        requireStatic(0, matrix);
        requireStatic(1, matrix);
        List<Integer> batch = all(0).subList(0, bounds.length - 2);
        yield agree(1, batch, 0, batch);
      }
      case DOT -> dot();
      case CONVOLUTION -> convolution(bounds);
      case GATHER -> gather(bounds);
      case SCATTER -> scatter();
      default -> throw unsupported();
    };
  }

  private long[] broadcast(long[] bounds) {
    ArrayShape declared = operation.instruction().operand(0).arrayShape();
    for (int d = 0; d < declared.rank(); d++) {
      if (declared.dimension(d) == bounds[dimensions().get(d)]) {
        bounds[dimensions().get(d)] = operands[0][d];
      }
    }
    return bounds;
  }

  /** Dynamic dimensions that pass through keep their sizes; one more can take what is left. */
  private long[] reshape(long[] bounds) {
    ArrayShape from = operation.instruction().operand(0).arrayShape();
    ArrayShape to = operation.shape();
    List<Integer> open = new ArrayList<>();
    for (int d : to.dynamicDimensions()) {
      int same =
          IntStream.range(0, from.rank())
              .filter(s -> from.dimension(s) == to.dimension(d))
              .filter(s -> from.strides()[s] == to.strides()[d])
              .findFirst()
              .orElse(-1);
      bounds[d] = same < 0 ? 1 : operands[0][same];
      if (same < 0) {
        open.add(d);
      }
    }
    long count = product(operands[0]);
    if (open.size() == 1 && product(bounds) > 0) {
      bounds[open.getFirst()] = count / product(bounds);
    }
    if (open.size() > 1 || product(bounds) != count) {
      throw new HloException(
          Fault.INVALID_ARGUMENT,
          operation.instruction(),
          "%s does not decide the sizes of %s: use dynamic-reshape"
              .formatted(operation.operand(0).shape(), to));
    }
    return bounds;
  }

  private long[] concatenate() {
    int joined = operation.attributes(Attributes.Dimension.class).dimension();
    long[] sizes = agreeAll(0, operands.length, Axes.except(operands[0].length, List.of(joined)));
    sizes[joined] = Arrays.stream(operands).mapToLong(part -> part[joined]).sum();
    return sizes;
  }

  private long[] slice() {
    List<Attributes.Slice.Range> ranges = operation.attributes(Attributes.Slice.class).ranges();
    return tabulate(
        ranges.size(),
        d -> {
          long span = Math.min(ranges.get(d).limit(), operands[0][d]) - ranges.get(d).start();
          return Math.ceilDiv(Math.max(0, span), ranges.get(d).stride());
        });
  }

  private long[] pad() {
    List<Attributes.Pad.Padding> paddings = operation.attributes(Attributes.Pad.class).paddings();
    return tabulate(
        paddings.size(),
        d -> {
          Attributes.Pad.Padding padding = paddings.get(d);
          long between = Math.max(0, operands[0][d] - 1) * padding.interior();
          return Math.max(0, padding.low() + operands[0][d] + between + padding.high());
        });
  }

  private long[] dot() {
    Attributes.Dot dot = operation.attributes(Attributes.Dot.class);
    List<Integer> lhsPaired = Axes.join(dot.lhsBatch(), dot.lhsContracting());
    List<Integer> rhsPaired = Axes.join(dot.rhsBatch(), dot.rhsContracting());
    agree(0, lhsPaired, 1, rhsPaired);
    long[] lhs =
        ElementAccess.pick(
            operands[0], Axes.join(dot.lhsBatch(), Axes.except(operands[0].length, lhsPaired)));
    long[] rhs = ElementAccess.pick(operands[1], Axes.except(operands[1].length, rhsPaired));
    return tabulate(lhs.length + rhs.length, d -> d < lhs.length ? lhs[d] : rhs[d - lhs.length]);
  }

  private long[] convolution(long[] bounds) {
    Attributes.Convolution convolution = operation.attributes(Attributes.Convolution.class);
    ConvolutionDimensions labels = convolution.dimensions();
    if (convolution.featureGroups() == 1) {
      agree(0, List.of(labels.inputFeature()), 1, List.of(labels.kernelInputFeature()));
    } else {
      requireStatic(0, List.of(labels.inputFeature()));
    }
    requireStatic(1, labels.kernelSpatial());
    if (convolution.featureGroups() > 1 || convolution.batchGroups() > 1) {
      requireStatic(1, all(1));
    }
    if (convolution.batchGroups() > 1) {
      requireStatic(0, List.of(labels.inputBatch()));
    }
    bounds[labels.outputBatch()] = operands[0][labels.inputBatch()] / convolution.batchGroups();
    bounds[labels.outputFeature()] = operands[1][labels.kernelOutputFeature()];
    long[] spatial =
        windowed(convolution.window(), ElementAccess.pick(operands[0], labels.inputSpatial()));
    for (int d = 0; d < spatial.length; d++) {
      bounds[labels.outputSpatial().get(d)] = spatial[d];
    }
    return bounds;
  }

  private long[] gather(long[] bounds) {
    IndexingDimensions dimensions = operation.attributes(Attributes.Gather.class).dimensions();
    agree(0, dimensions.operandBatch(), 1, dimensions.indicesBatch());
    List<Integer> batch = Axes.except(bounds.length, dimensions.window());
    long[] batchSizes = ElementAccess.pick(operands[1], batchOfIndices(1, dimensions));
    for (int i = 0; i < batch.size(); i++) {
      bounds[batch.get(i)] = batchSizes[i];
    }
    limitWindow(bounds, dimensions);
    return bounds;
  }

  private long[] scatter() {
    IndexingDimensions dimensions = operation.attributes(Attributes.Scatter.class).dimensions();
    int count = operands.length / 2;
    long[] updates = operands[count + 1];
    agreeAll(0, count);
    agree(0, dimensions.operandBatch(), count, dimensions.indicesBatch());
    agreeAll(count + 1, operands.length);
    List<Integer> batch = Axes.except(updates.length, dimensions.window());
    agree(count, batchOfIndices(count, dimensions), count + 1, batch);
    agree(0, dimensions.operandBatch(), count, dimensions.indicesBatch());
    limitWindow(updates, dimensions);
    Arrays.fill(operands, 1, count, operands[0]);
    Arrays.fill(operands, count + 2, operands.length, updates);
    return operands[0];
  }

  private List<Integer> batchOfIndices(int operand, IndexingDimensions dimensions) {
    if (dimensions.indexVector() < operands[operand].length) {
      requireStatic(operand, List.of(dimensions.indexVector()));
    }
    return Axes.except(operands[operand].length, List.of(dimensions.indexVector()));
  }

  /** A gathered or scattered window is no larger than the operand. */
  private void limitWindow(long[] sizes, IndexingDimensions dimensions) {
    List<Integer> dropped = Axes.join(dimensions.collapsed(), dimensions.operandBatch());
    long[] limits = ElementAccess.pick(operands[0], Axes.except(operands[0].length, dropped));
    for (int i = 0; i < limits.length; i++) {
      int d = dimensions.window().get(i);
      sizes[d] = Math.min(sizes[d], limits[i]);
    }
  }

  /** The operand's first sizes, where only those may be dynamic. */
  private long[] unchangedPast(long[] bounds, int leading) {
    requireStatic(0, all(0).subList(leading, bounds.length));
    return withLeading(bounds, leading);
  }

  private long[] withLeading(long[] bounds, int leading) {
    System.arraycopy(operands[0], 0, bounds, 0, leading);
    return bounds;
  }

  /** Gives a range of operands, scalars aside, common sizes, and returns those. */
  private long[] agreeAll(int first, int end) {
    int rank = Arrays.stream(operands, first, end).mapToInt(s -> s.length).max().orElse(0);
    return agreeAll(first, end, Axes.range(rank));
  }

  private long[] agreeAll(int first, int end, List<Integer> dimensions) {
    int[] arrays = IntStream.range(first, end).filter(i -> operands[i].length > 0).toArray();
    // The first round finds the sizes, and the second hands them to all.
    for (int round = 0; round < 2; round++) {
      for (int other : arrays) {
        agree(arrays[0], dimensions, other, dimensions);
      }
    }
    return arrays.length == 0 ? new long[0] : operands[arrays[0]].clone();
  }

  /** Gives paired dimensions of two operands common sizes, and returns the first one's sizes. */
  private long[] agree(int first, List<Integer> ofFirst, int second, List<Integer> ofSecond) {
    for (int i = 0; i < ofFirst.size(); i++) {
      int d = ofFirst.get(i);
      int e = ofSecond.get(i);
      boolean firstIsDynamic = dynamic.get(first).contains(d);
      boolean secondIsDynamic = dynamic.get(second).contains(e);
      if (firstIsDynamic || secondIsDynamic) {
        long size = firstIsDynamic ? operands[first][d] : operands[second][e];
        size = secondIsDynamic ? common(size, operands[second][e]) : size;
        operands[first][d] = size;
        operands[second][e] = size;
        dynamic.get(first).add(d);
        dynamic.get(second).add(e);
      }
    }
    return operands[first];
  }

  private long common(long one, long other) {
    if (one != other && !(isElementwise() && (one == 1 || other == 1))) {
      throw new HloException(
          Fault.INVALID_ARGUMENT,
          operation.instruction(),
          "its operands have the dynamic sizes %d and %d, which must agree".formatted(one, other));
    }
    return one == 1 ? other : one;
  }

  private void requireStatic(int operand, List<Integer> dimensions) {
    ArrayShape declared = operation.instruction().operand(operand).arrayShape();
    if (dimensions.stream().anyMatch(d -> operands[operand][d] != declared.dimension(d))) {
      throw unsupported();
    }
  }

  private List<Integer> all(int operand) {
    return Axes.range(operands[operand].length);
  }

  private List<Integer> dimensions() {
    return operation.attributes(Attributes.Dimensions.class).dimensions();
  }

  private HloException unsupported() {
    return new HloException(
        Fault.UNSUPPORTED, operation.instruction(), "it cannot take these dynamic dimensions");
  }

  private static long[] windowed(List<WindowDimension> window, long[] input) {
    return tabulate(input.length, d -> window.get(d).outputSize(input[d]));
  }

  private static long[] tabulate(int rank, IntToLongFunction size) {
    return IntStream.range(0, rank).mapToLong(size).toArray();
  }

  private static long product(long[] sizes) {
    return Arrays.stream(sizes).reduce(1, (a, b) -> a * b);
  }
}
