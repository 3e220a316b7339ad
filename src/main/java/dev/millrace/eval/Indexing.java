package dev.millrace.eval;

import dev.millrace.eval.array.Application;
import dev.millrace.eval.array.ElementAccess;
import dev.millrace.eval.array.Pacer;
import dev.millrace.eval.array.View;
import dev.millrace.eval.array.Walk;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import java.util.List;

/**
 * Gather and scatter. Both pair each index vector with a window of the operand, and with a window
 * of the other array: the gathered result or the scattered updates.
 */
final class Indexing {
  private final IndexingDimensions dimensions;
  private final ArrayLiteral indices;
  private final int operandRank;
  private final long[] operandStrides;

  /** Walks over the index vectors. */
  private final Walk batch;

  private final long[] batchStridesInIndices;
  private final long[] batchStridesInOther;
  private final long vectorStride;

  /** The dimensions of the operand along which a window runs. */
  private final List<Integer> windowInOperand;

  private final long[] windowSizes;
  private final long[] windowStridesInOperand;
  private final long[] windowStridesInOther;

  private Indexing(
      IndexingDimensions dimensions,
      ArrayShape operand,
      ArrayLiteral indices,
      ArrayShape other,
      Pacer pacer) {
    this.dimensions = dimensions;
    this.indices = indices;
    operandRank = operand.rank();
    operandStrides = operand.strides();
    int vector = dimensions.indexVector();
    long[] indexStrides = indices.shape().strides();
    List<Integer> batchInOther = Axes.except(other.rank(), dimensions.window());
    batch = new Walk(ElementAccess.pick(ElementAccess.sizes(other), batchInOther), pacer);
    batchStridesInIndices =
        ElementAccess.pick(indexStrides, Axes.except(indexStrides.length, List.of(vector)));
    batchStridesInOther = ElementAccess.pick(other.strides(), batchInOther);
    vectorStride = vector < indexStrides.length ? indexStrides[vector] : 0;
    windowInOperand = dimensions.spanned(operandRank);
    windowSizes = ElementAccess.pick(ElementAccess.sizes(other), dimensions.window());
    windowStridesInOperand = ElementAccess.pick(operandStrides, windowInOperand);
    windowStridesInOther = ElementAccess.pick(other.strides(), dimensions.window());
  }

  /** A window that would reach outside the operand is moved in until it fits. */
  static ArrayLiteral gather(Application operation) {
    ArrayLiteral operand = operation.operand(0);
    ArrayLiteral result = operation.newResult();
    if (operand.shape().elementCount() == 0) {
      return result;
    }
    Indexing indexing =
        new Indexing(
            operation.attributes(Attributes.Gather.class).dimensions(),
            operand.shape(),
            operation.operand(1),
            result.shape(),
            operation.pacer());
    long[] lastStart = indexing.lastStart(operand.shape());
    while (indexing.batch.next()) {
      long[] start = indexing.start();
      for (int d = 0; d < start.length; d++) {
        start[d] = Math.clamp(start[d], 0, lastStart[d]);
      }
      View from = new View(operand, indexing.offset(start), indexing.windowStridesInOperand);
      View to = new View(result, indexing.offsetInOther(), indexing.windowStridesInOther);
      from.copyTo(to, indexing.windowSizes, operation.pacer());
    }
    return result;
  }

  /** A window that would reach outside the operand is skipped whole. Indices apply in order. */
  static Literal scatter(Application operation, Evaluator evaluator) {
    Attributes.Scatter scatter = operation.attributes(Attributes.Scatter.class);
    int count = operation.operands().size() / 2;
    List<ArrayLiteral> results =
        operation.operands().stream().limit(count).map(ElementAccess::duplicate).toList();
    List<ArrayLiteral> updates = operation.operands().subList(count + 1, 2 * count + 1);
    ArrayShape shape = results.getFirst().shape();
    Indexing indexing =
        new Indexing(
            scatter.dimensions(),
            shape,
            operation.operand(count),
            updates.getFirst().shape(),
            operation.pacer());
    Fold fold = Fold.stepwise(scatter.combiner(), evaluator);
    Walk window = new Walk(indexing.windowSizes, operation.pacer());
    long[] lastStart = indexing.lastStart(shape);
    while (indexing.batch.next()) {
      long[] start = indexing.start();
      if (!fits(start, lastStart)) {
        continue;
      }
      while (window.next()) {
        long target = indexing.offset(start) + window.offset(indexing.windowStridesInOperand);
        fold.start(results, target);
        fold.add(updates, indexing.offsetInOther() + window.offset(indexing.windowStridesInOther));
        fold.store(results, target);
      }
    }
    return operation.assemble(results);
  }

  /** The operand index at which the current index vector asks its window to start. */
  private long[] start() {
    long[] start = new long[operandRank];
    long vector = batch.offset(batchStridesInIndices);
    for (int i = 0; i < dimensions.indexed().size(); i++) {
      start[dimensions.indexed().get(i)] =
          ElementAccess.getIndex(indices, vector + i * vectorStride);
    }
    for (int i = 0; i < dimensions.operandBatch().size(); i++) {
      int inIndices = dimensions.indicesBatch().get(i);
      start[dimensions.operandBatch().get(i)] =
          batch.index(inIndices < dimensions.indexVector() ? inIndices : inIndices - 1);
    }
    return start;
  }

  /** The highest start, in each dimension, from which a window stays inside the operand. */
  private long[] lastStart(ArrayShape operand) {
    long[] last = ElementAccess.sizes(operand);
    for (int d = 0; d < last.length; d++) {
      int inWindow = windowInOperand.indexOf(d);
      last[d] -= inWindow < 0 ? 1 : windowSizes[inWindow];
    }
    return last;
  }

  private static boolean fits(long[] start, long[] lastStart) {
    for (int d = 0; d < start.length; d++) {
      if (start[d] < 0 || start[d] > lastStart[d]) {
        return false;
      }
    }
    return true;
  }

  private long offset(long[] operandIndex) {
    long offset = 0;
    for (int d = 0; d < operandRank; d++) {
      offset += operandIndex[d] * operandStrides[d];
    }
    return offset;
  }

  private long offsetInOther() {
    return batch.offset(batchStridesInOther);
  }
}
