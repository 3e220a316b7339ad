package dev.millrace.eval;

import dev.millrace.eval.array.Application;
import dev.millrace.eval.array.ElementAccess;
import dev.millrace.eval.array.SlidingWindow;
import dev.millrace.eval.array.View;
import dev.millrace.eval.array.Walk;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import java.util.List;
import java.util.stream.IntStream;

/** Folds over dimensions and windows, each from its initial value and in row-major order. */
final class Reductions {
  private Reductions() {}

  static ArrayLiteral map(Application operation, Evaluator evaluator) {
    ScalarFunction function =
        new ScalarFunction(operation.attributes(Attributes.Call.class).callee(), evaluator);
    ArrayLiteral result = operation.newResult();
    for (long i = 0, count = result.shape().elementCount(); i < count; i++) {
      function.setArguments(0, operation.operands(), i);
      function.run();
      function.storeResult(result, i);
    }
    return result;
  }

  static Literal reduce(Application operation, Evaluator evaluator) {
    Attributes.Reduce reduce = operation.attributes(Attributes.Reduce.class);
    List<ArrayLiteral> results = operation.newResults();
    List<ArrayLiteral> inputs = operation.operands().subList(0, results.size());
    List<ArrayLiteral> initial = operation.operands().subList(results.size(), 2 * results.size());
    ArrayShape shape = inputs.getFirst().shape();
    List<Integer> kept = Axes.except(shape.rank(), reduce.dimensions());
    List<Integer> reduced = Axes.except(shape.rank(), kept);
    long[] keptStrides = ElementAccess.pick(shape.strides(), kept);
    long[] reducedStrides = ElementAccess.pick(shape.strides(), reduced);
    Walk outer = new Walk(ElementAccess.pick(ElementAccess.sizes(shape), kept), operation.pacer());
    Walk inner =
        new Walk(ElementAccess.pick(ElementAccess.sizes(shape), reduced), operation.pacer());
    Fold fold = Fold.widening(reduce.reducer(), evaluator);
    while (outer.next()) {
      long first = outer.offset(keptStrides);
      fold.start(initial, 0);
      while (inner.next()) {
        fold.add(inputs, first + inner.offset(reducedStrides));
      }
      fold.store(results, outer.position());
    }
    return operation.assemble(results);
  }

  static Literal reduceWindow(Application operation, Evaluator evaluator) {
    Attributes.ReduceWindow reduce = operation.attributes(Attributes.ReduceWindow.class);
    List<ArrayLiteral> results = operation.newResults();
    List<ArrayLiteral> inputs = operation.operands().subList(0, results.size());
    List<ArrayLiteral> initial = operation.operands().subList(results.size(), 2 * results.size());
    Fold fold = Fold.widening(reduce.reducer(), evaluator);
    int cumulative = cumulativeDimension(reduce.window(), inputs.getFirst().shape());
    if (cumulative >= 0) {
      foldPrefixes(operation, cumulative, fold, results);
      return operation.assemble(results);
    }
    SlidingWindow window = overFirstOperand(reduce.window(), operation);
    Walk place = new Walk(ElementAccess.sizes(results.getFirst().shape()), operation.pacer());
    while (place.next()) {
      fold.start(initial, 0);
      window.forEach(place, (offset, _) -> fold.add(inputs, offset));
      fold.store(results, place.position());
    }
    return operation.assemble(results);
  }

  /** The one dimension that a window spans, if it takes prefixes of it, or else -1. */
  private static int cumulativeDimension(List<WindowDimension> window, ArrayShape input) {
    int[] spanned =
        IntStream.range(0, window.size())
            .filter(d -> !window.get(d).equals(WindowDimension.UNIT))
            .toArray();
    return spanned.length == 1 && window.get(spanned[0]).takesPrefixes(input.dimension(spanned[0]))
        ? spanned[0]
        : -1;
  }

  /** Each window goes on from the one before, which gives the same values in linear time. */
  private static void foldPrefixes(
      Application operation, int dimension, Fold fold, List<ArrayLiteral> results) {
    List<ArrayLiteral> inputs = operation.operands().subList(0, results.size());
    List<ArrayLiteral> initial = operation.operands().subList(results.size(), 2 * results.size());
    WindowDimension window =
        operation.attributes(Attributes.ReduceWindow.class).window().get(dimension);
    ArrayShape input = inputs.getFirst().shape();
    ArrayShape result = results.getFirst().shape();
    long[] inputStrides = input.strides();
    long[] resultStrides = result.strides();
    long[] lines = ElementAccess.sizes(result);
    lines[dimension] = 1;
    Walk line = new Walk(lines, operation.pacer());
    while (line.next()) {
      long from = line.offset(inputStrides);
      long to = line.offset(resultStrides);
      fold.start(initial, 0);
      long taken = 0;
      for (long place = 0; place < result.dimension(dimension); place++) {
        long end = Math.min(place + window.size() - window.padLow(), input.dimension(dimension));
        for (; taken < end; taken++) {
          fold.add(inputs, from + taken * inputStrides[dimension]);
          operation.pacer().advance(1);
        }
        fold.store(results, to + place * resultStrides[dimension]);
      }
    }
  }

  static ArrayLiteral selectAndScatter(Application operation, Evaluator evaluator) {
    Attributes.SelectAndScatter attributes =
        operation.attributes(Attributes.SelectAndScatter.class);
    ArrayLiteral operand = operation.operand(0);
    List<ArrayLiteral> source = List.of(operation.operand(1));
    View initial = new View(operation.operand(2), 0, new long[operand.shape().rank()]);
    List<ArrayLiteral> result = List.of(initial.toArray(operation.shape(), operation.pacer()));
    SlidingWindow window = overFirstOperand(attributes.window(), operation);
    ScalarFunction keepsFirst = new ScalarFunction(attributes.select(), evaluator);
    Fold scatter = Fold.stepwise(attributes.scatter(), evaluator);
    Walk place = new Walk(ElementAccess.sizes(source.getFirst().shape()), operation.pacer());
    while (place.next()) {
      long[] selected = {-1};
      window.forEach(
          place,
          (candidate, _) -> {
            keepsFirst.setArgument(1, operand, candidate);
            if (selected[0] < 0 || !keepsFirst.test()) {
              selected[0] = candidate;
              keepsFirst.setArgument(0, operand, candidate);
            }
          });
      if (selected[0] >= 0) {
        scatter.start(result, selected[0]);
        scatter.add(source, place.position());
        scatter.store(result, selected[0]);
      }
    }
    return result.getFirst();
  }

  private static SlidingWindow overFirstOperand(
      List<WindowDimension> window, Application operation) {
    ArrayShape shape = operation.operand(0).shape();
    return new SlidingWindow(
        window,
        ElementAccess.sizes(shape),
        shape.strides(),
        new long[shape.rank()],
        operation.pacer());
  }
}
