package dev.millrace.hlo.verify;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.ConvolutionDimensions;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Rules for dots and convolutions. Their two operands and their result may differ in type. */
final class ContractionRules {
  private ContractionRules() {}

  static ArrayShape dot(ShapeQuery op) {
    op.arity(2);
    return ArrayShape.of(type(op), dotSizes(op, op.attributes(Attributes.Dot.class), List.of()));
  }

  static ArrayShape raggedDot(ShapeQuery op) {
    op.arity(3);
    Attributes.RaggedDot ragged = op.attributes(Attributes.RaggedDot.class);
    Attributes.Dot dot = ragged.dot();
    ArrayShape lhs = op.array(0);
    ArrayShape groupSizes = op.array(2);
    op.expectLength("lhs_ragged_dims", ragged.lhsRagged(), 1);
    op.expectDimensions("lhs_ragged_dims", lhs.rank(), ragged.lhsRagged());
    op.require(
        groupSizes.type().isInteger() && groupSizes.rank() > 0,
        "the group sizes must be an array of integers, not %s",
        groupSizes);
    List<Long> sizes = dotSizes(op, dot, ragged.rhsGroup());
    long groups = groupSizes.dimensions().getLast();
    int dimension = ragged.lhsRagged().getFirst();
    // The ragged dimension's peers, after the batch dimensions, lead the group sizes.
    List<Integer> leading = new ArrayList<>(dot.lhsBatch());
    List<Long> rhsGroups = List.of();
    if (dot.lhsContracting().contains(dimension)) {
      leading.addAll(dot.lhsContracting());
      sizes.addFirst(groups);
    } else if (!dot.lhsBatch().contains(dimension)) {
      leading.addAll(Axes.except(lhs.rank(), Axes.join(dot.lhsBatch(), dot.lhsContracting())));
      rhsGroups = List.of(groups);
    }
    op.require(
        ShapeQuery.sizes(op.array(1), ragged.rhsGroup()).equals(rhsGroups),
        "rhs_group_dims must name dimensions of sizes %s",
        rhsGroups);
    if (groupSizes.rank() > 1) {
      List<Long> wanted =
          new ArrayList<>(ShapeQuery.sizes(lhs, leading.subList(0, leading.indexOf(dimension))));
      wanted.add(groups);
      op.expectOperand(2, ArrayShape.of(groupSizes.type(), wanted));
    }
    return ArrayShape.of(type(op), sizes);
  }

  private static List<Long> dotSizes(ShapeQuery op, Attributes.Dot dot, List<Integer> rhsGroup) {
    ArrayShape lhs = op.array(0);
    ArrayShape rhs = op.array(1);
    op.expectDimensions("the left side", lhs.rank(), dot.lhsBatch(), dot.lhsContracting());
    op.expectDimensions(
        "the right side", rhs.rank(), dot.rhsBatch(), dot.rhsContracting(), rhsGroup);
    expectPaired(op, "batch", dot.lhsBatch(), dot.rhsBatch());
    expectPaired(op, "contracting", dot.lhsContracting(), dot.rhsContracting());
    List<Integer> rhsFree =
        new ArrayList<>(Axes.except(rhs.rank(), Axes.join(dot.rhsBatch(), dot.rhsContracting())));
    rhsFree.removeAll(rhsGroup);
    List<Long> sizes = new ArrayList<>(ShapeQuery.sizes(lhs, dot.lhsBatch()));
    sizes.addAll(
        ShapeQuery.sizes(
            lhs, Axes.except(lhs.rank(), Axes.join(dot.lhsBatch(), dot.lhsContracting()))));
    sizes.addAll(ShapeQuery.sizes(rhs, rhsFree));
    return sizes;
  }

  private static void expectPaired(
      ShapeQuery op, String role, List<Integer> left, List<Integer> right) {
    List<Long> leftSizes = ShapeQuery.sizes(op.array(0), left);
    List<Long> rightSizes = ShapeQuery.sizes(op.array(1), right);
    op.require(
        leftSizes.equals(rightSizes),
        "the %s dimensions have sizes %s in %s, but %s in %s",
        role,
        leftSizes,
        op.array(0),
        rightSizes,
        op.array(1));
  }

  static ArrayShape convolution(ShapeQuery op) {
    op.arity(2);
    Attributes.Convolution convolution = op.attributes(Attributes.Convolution.class);
    ConvolutionDimensions d = convolution.dimensions();
    ArrayShape input = op.array(0);
    ArrayShape kernel = op.array(1);
    int rank = input.rank();
    op.expectLength("the kernel's dimensions", kernel.dimensions(), rank);
    expectLabels(op, rank, d.inputBatch(), d.inputFeature(), d.inputSpatial());
    expectLabels(op, rank, d.kernelInputFeature(), d.kernelOutputFeature(), d.kernelSpatial());
    expectLabels(op, rank, d.outputBatch(), d.outputFeature(), d.outputSpatial());
    List<Long> places =
        ReductionRules.windowed(
            op, convolution.window(), ShapeQuery.sizes(input, d.inputSpatial()));
    List<Long> windowSizes = convolution.window().stream().map(WindowDimension::size).toList();
    op.require(
        windowSizes.equals(ShapeQuery.sizes(kernel, d.kernelSpatial())),
        "the window's size %s is not that of the kernel %s",
        windowSizes,
        kernel);
    expectGroups(op, convolution);
    long[] sizes = new long[rank];
    sizes[d.outputBatch()] = input.dimension(d.inputBatch()) / convolution.batchGroups();
    sizes[d.outputFeature()] = kernel.dimension(d.kernelOutputFeature());
    for (int i = 0; i < places.size(); i++) {
      sizes[d.outputSpatial().get(i)] = places.get(i);
    }
    return ArrayShape.of(type(op), Arrays.stream(sizes).boxed().toList());
  }

  private static void expectLabels(
      ShapeQuery op, int rank, int first, int second, List<Integer> spatial) {
    op.require(spatial.size() + 2 == rank, "each part of dim_labels must have %d labels", rank);
    op.expectDimensions("dim_labels", rank, List.of(first, second), spatial);
  }

  private static void expectGroups(ShapeQuery op, Attributes.Convolution convolution) {
    ConvolutionDimensions d = convolution.dimensions();
    long featureGroups = convolution.featureGroups();
    long batchGroups = convolution.batchGroups();
    op.expectRange("feature_group_count", featureGroups, 1);
    op.expectRange("batch_group_count", batchGroups, 1);
    op.require(featureGroups == 1 || batchGroups == 1, "it cannot group both features and batch");
    long features = op.array(0).dimension(d.inputFeature());
    long perGroup = op.array(1).dimension(d.kernelInputFeature());
    op.require(
        features == Math.multiplyExact(perGroup, featureGroups),
        "the input has %d features, but the kernel takes %d in each of %d group(s)",
        features,
        perGroup,
        featureGroups);
    long outputs = op.array(1).dimension(d.kernelOutputFeature());
    op.require(
        outputs % (featureGroups * batchGroups) == 0,
        "the kernel's %d output features do not divide into %d groups",
        outputs,
        featureGroups * batchGroups);
    long batch = op.array(0).dimension(d.inputBatch());
    op.require(
        batch % batchGroups == 0,
        "the batch of %d does not divide into %d groups",
        batch,
        batchGroups);
  }

  private static ElementType type(ShapeQuery op) {
    ElementType left = op.array(0).type();
    ElementType right = op.array(1).type();
    ElementType type = op.declared() == null && left == right ? left : op.resultArray().type();
    op.require(
        type.isComplex() || !(left.isComplex() || right.isComplex()),
        "complex operands cannot give %s",
        type);
    return type;
  }
}
