package dev.millrace.eval;

import dev.millrace.eval.array.Application;
import dev.millrace.eval.array.ElementAccess;
import dev.millrace.eval.array.Pacer;
import dev.millrace.eval.array.Walk;
import dev.millrace.eval.elementwise.Comparison;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import java.util.Arrays;
import java.util.List;

/** Sorting along one dimension. It is always stable, and ends whatever the comparator answers. */
final class Sorting {
  /** Whether the element at one row-major index goes before the one at another. */
  private interface Order {
    boolean precedes(long first, long second);
  }

  /** Takes the element at index {@code from}, number {@code place} in its line, to {@code to}. */
  private interface Move {
    void accept(long from, long place, long to);
  }

  private Sorting() {}

  static Literal sort(Application operation, Evaluator evaluator) {
    Attributes.Sort sort = operation.attributes(Attributes.Sort.class);
    return sort(operation, evaluator, sort.dimension(), sort.comparator());
  }

  /** Where the results are shorter than the operands, they hold the front of each sorted line. */
  static Literal sort(
      Application operation, Evaluator evaluator, int dimension, Computation comparator) {
    List<ArrayLiteral> results = operation.newResults();
    ScalarFunction less = new ScalarFunction(comparator, evaluator);
    Order order =
        (first, second) -> {
          for (int i = 0; i < results.size(); i++) {
            less.setArgument(2 * i, operation.operand(i), first);
            less.setArgument(2 * i + 1, operation.operand(i), second);
          }
          return less.test();
        };
    Move move =
        (from, _, to) -> {
          for (int i = 0; i < results.size(); i++) {
            ElementAccess.copy(operation.operand(i), from, results.get(i), to);
          }
        };
    sortLines(operation, dimension, results.getFirst().shape(), order, move);
    return operation.assemble(results);
  }

  /** Floats rank in their total order; of equal values the lower index comes first. */
  static Literal topK(Application operation, boolean largest) {
    ArrayLiteral input = operation.operand(0);
    List<ArrayLiteral> results = operation.newResults();
    Order order =
        (first, second) -> {
          int sign = Comparison.total(input.type(), input.getLong(first), input.getLong(second));
          return largest ? sign > 0 : sign < 0;
        };
    Move move =
        (from, place, to) -> {
          ElementAccess.copy(input, from, results.get(0), to);
          results.get(1).setLong(to, place);
        };
    sortLines(operation, input.shape().rank() - 1, results.getFirst().shape(), order, move);
    return operation.assemble(results);
  }

  private static void sortLines(
      Application operation, int dimension, ArrayShape output, Order order, Move move) {
    ArrayShape input = operation.operand(0).shape();
    if (output.elementCount() == 0) {
      return;
    }
    long[] inputStrides = input.strides();
    long[] outputStrides = output.strides();
    long stride = inputStrides[dimension];
    long[] lineCounts = ElementAccess.sizes(input);
    lineCounts[dimension] = 1;
    long[] line = new long[ElementAccess.heapLength(input.dimension(dimension))];
    for (Walk lines = new Walk(lineCounts, operation.pacer()); lines.next(); ) {
      long first = lines.offset(inputStrides);
      Arrays.setAll(line, i -> first + i * stride);
      mergeSort(line.clone(), line, 0, line.length, order, operation.pacer());
      long target = lines.offset(outputStrides);
      for (int i = 0; i < output.dimension(dimension); i++) {
        move.accept(line[i], (line[i] - first) / stride, target + i * outputStrides[dimension]);
      }
    }
  }

  /** Sorts a range, which both arrays hold, into {@code to}. */
  private static void mergeSort(
      long[] from, long[] to, int start, int end, Order order, Pacer pacer) {
    if (end - start < 2) {
      return;
    }
    int middle = (start + end) >>> 1;
    mergeSort(to, from, start, middle, order, pacer);
    mergeSort(to, from, middle, end, order, pacer);
    int left = start;
    int right = middle;
    for (int i = start; i < end; i++) {
      boolean takeRight =
          left == middle || (right < end && order.precedes(from[right], from[left]));
      to[i] = takeRight ? from[right++] : from[left++];
      pacer.advance(1);
    }
  }
}
