package dev.millrace.hlo.verify;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Shape;
import java.util.ArrayList;
import java.util.List;

/** Rules for {@code gather} and {@code scatter}, which address windows in the same way. */
final class IndexingRules {
  private IndexingRules() {}

  static ArrayShape gather(ShapeQuery op) {
    op.arity(2);
    Attributes.Gather gather = op.attributes(Attributes.Gather.class);
    IndexingDimensions dimensions = gather.dimensions();
    ArrayShape operand = op.array(0);
    List<Long> sliceSizes = gather.sliceSizes();
    List<Long> sizes = indexedSizes(op, dimensions, operand, op.array(1));
    MovementRules.expectWithin(op, "slice_sizes", sliceSizes, operand);
    List<Integer> spanned = dimensions.spanned(operand.rank());
    for (int i = 0; i < spanned.size(); i++) {
      sizes.add(dimensions.window().get(i), sliceSizes.get(spanned.get(i)));
    }
    ArrayShape result = ArrayShape.of(operand.type(), sizes);
    // An empty slice of a dropped dimension leaves nothing to read. An empty operand gives zeros.
    long least = result.elementCount() == 0 || operand.elementCount() == 0 ? 0 : 1;
    for (int d : Axes.except(operand.rank(), spanned)) {
      op.expectRange("the slice size of dropped dimension " + d, sliceSizes.get(d), least, 1);
    }
    return result;
  }

  static Shape scatter(ShapeQuery op) {
    op.require(
        op.count() >= 3 && op.count() % 2 == 1,
        "expected N arrays, their indices and N updates, not %d operand(s)",
        op.count());
    Attributes.Scatter scatter = op.attributes(Attributes.Scatter.class);
    IndexingDimensions dimensions = scatter.dimensions();
    int count = op.count() / 2;
    List<ArrayShape> operands = op.alignedArrays(0, count);
    ArrayShape operand = operands.getFirst();
    ArrayShape update = op.array(count + 1);
    List<Long> sizes = indexedSizes(op, dimensions, operand, op.array(count));
    List<Integer> spanned = dimensions.spanned(operand.rank());
    op.expectLength("the updates' dimensions", update.dimensions(), sizes.size() + spanned.size());
    for (int i = 0; i < spanned.size(); i++) {
      int d = dimensions.window().get(i);
      op.expectRange(
          "dimension " + d + " of the updates",
          update.dimension(d),
          0,
          operand.dimension(spanned.get(i)));
      sizes.add(d, update.dimension(d));
    }
    for (int i = 0; i < count; i++) {
      op.expectOperand(count + 1 + i, ArrayShape.of(operands.get(i).type(), sizes));
    }
    ReductionRules.expectReducer(op, scatter.combiner(), operands);
    return ShapeQuery.oneOrTuple(operands);
  }

  /** Checks the dimension numbers, and gives the indices' sizes without their vector dimension. */
  private static List<Long> indexedSizes(
      ShapeQuery op, IndexingDimensions dimensions, ArrayShape operand, ArrayShape indices) {
    op.require(indices.type().isInteger(), "indices must be integers, not %s", indices.type());
    int vector = dimensions.indexVector();
    op.expectRange("index_vector_dim", vector, 0, indices.rank());
    List<Long> sizes = new ArrayList<>(indices.dimensions());
    long vectorSize = vector < indices.rank() ? sizes.remove(vector) : 1;
    op.require(
        vectorSize == dimensions.indexed().size(),
        "each index has %d entries, but they map to %d dimensions of the operand",
        vectorSize,
        dimensions.indexed().size());
    List<Integer> operandBatch = dimensions.operandBatch();
    List<Integer> indicesBatch = dimensions.indicesBatch();
    op.expectDimensions(
        "the index map, with the batching dimensions,",
        operand.rank(),
        dimensions.indexed(),
        operandBatch);
    op.expectDimensions(
        "the list of collapsed and batching dimensions",
        operand.rank(),
        dimensions.collapsed(),
        operandBatch);
    op.expectDimensions(
        "the list of the indices' batching dimensions", indices.rank(), indicesBatch);
    op.require(!indicesBatch.contains(vector), "index_vector_dim cannot be a batching dimension");
    List<Long> batchSizes = ShapeQuery.sizes(operand, operandBatch);
    op.require(
        batchSizes.equals(ShapeQuery.sizes(indices, indicesBatch)),
        "the batching dimensions have sizes %s in the operand, but %s in the indices",
        batchSizes,
        ShapeQuery.sizes(indices, indicesBatch));
    List<Integer> window = dimensions.window();
    op.expectLength("the window's dimensions", window, dimensions.spanned(operand.rank()).size());
    op.expectDimensions("the window", sizes.size() + window.size(), window);
    op.require(
        window.equals(window.stream().sorted().toList()),
        "the window's dimensions %s must be in order",
        window);
    return sizes;
  }
}
