package dev.millrace.frontend.stablehlo;

import static dev.millrace.frontend.stablehlo.Checks.quote;
import static dev.millrace.frontend.stablehlo.Checks.require;
import static dev.millrace.frontend.stablehlo.Checks.unsupported;
import static dev.millrace.hlo.build.Builder.sizesOf;
import static java.util.Collections.nCopies;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.Type;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.ConvolutionDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Precision;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.verify.ShapeInference;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Dots, convolutions, and the other operations of linear algebra. */
final class ProductOps {
  private ProductOps() {}

  static void define(OpTable table) {
    table.one("dot", ProductOps::dot);
    table.one(
        "dot_general",
        op -> product(op, Opcode.DOT, op.arrays(2), dot(op, "dot_dimension_numbers")));
    table.one("chlo.ragged_dot", ProductOps::raggedDot);
    table.one("einsum", op -> Einsum.of(op, op.arrays(2)));
    table.one("unary_einsum", op -> Einsum.of(op, op.arrays(1)));
    table.one("convolution", ProductOps::convolution);
    table.one("dynamic_conv", ProductOps::dynamicConvolution);
    table.one("fft", ProductOps::fft);
    table.one(
        "cholesky",
        op ->
            op.b()
                .make(
                    Opcode.CHOLESKY,
                    op.arrays(),
                    new Attributes.Cholesky(op.fields().flag("lower"))));
    table.one("triangular_solve", ProductOps::triangularSolve);
  }

  /** The factors may differ in type from each other, and from the result. */
  static Instruction product(
      OpSite op, Opcode opcode, List<Instruction> operands, Attributes attributes) {
    Instruction right = operands.get(1);
    ArrayShape alike = right.arrayShape().withType(operands.getFirst().arrayShape().type());
    List<Instruction> ofOneType = Axes.splice(operands, 1, List.of(right.withShape(alike)));
    ArrayShape shape = ShapeInference.infer(opcode, ofOneType, attributes).asArray();
    return op.b().make(opcode, shape.withType(op.resultElement()), operands, attributes);
  }

  private static Instruction dot(OpSite op) {
    List<Integer> last = List.of(sizesOf(op.arrays(2).getFirst()).size() - 1);
    Attributes dot = new Attributes.Dot(List.of(), last, List.of(), List.of(0), precision(op));
    return product(op, Opcode.DOT, op.operands(), dot);
  }

  private static Attributes.Dot dot(OpSite op, String structure) {
    OpFields numbers = op.fields().structure(structure);
    return new Attributes.Dot(
        numbers.dimensions("lhs_batching_dimensions"),
        numbers.dimensions("lhs_contracting_dimensions"),
        numbers.dimensions("rhs_batching_dimensions"),
        numbers.dimensions("rhs_contracting_dimensions"),
        precision(op));
  }

  private static Instruction raggedDot(OpSite op) {
    String structure = "ragged_dot_dimension_numbers";
    OpFields numbers = op.fields().structure(structure);
    Attributes ragged =
        new Attributes.RaggedDot(
            dot(op, structure),
            numbers.dimensions("lhs_ragged_dimensions"),
            numbers.dimensions("rhs_group_dimensions"));
    return product(op, Opcode.RAGGED_DOT, op.arrays(3), ragged);
  }

  private static Precision precision(OpSite op) {
    return op.fields().texts("precision_config").stream()
        .map(
            operand ->
                switch (operand) {
                  case "DEFAULT" -> Precision.DEFAULT;
                  case "HIGH" -> Precision.HIGH;
                  case "HIGHEST" -> Precision.HIGHEST;
                  default -> throw unsupported("not supported: the precision " + quote(operand));
                })
        .reduce(algorithm(op.fields().structure("algorithm")), Precision::and);
  }

  private static Precision algorithm(OpFields algorithm) {
    List<Attribute> types =
        Stream.of("lhs_precision_type", "rhs_precision_type", "accumulation_type")
            .filter(algorithm::has)
            .map(algorithm::get)
            .toList();
    if (types.size() < 3
        || !(algorithm.entries().get("num_primitive_operations") instanceof Attribute.Int passes)) {
      return Precision.DEFAULT;
    }
    if (types.contains(new Attribute.OfType(new Type.Scalar(ElementType.F64)))) {
      return Precision.F64;
    }
    Attribute f32 = new Attribute.OfType(new Type.Scalar(ElementType.F32));
    return passes.value() > 1 || types.subList(0, 2).contains(f32) ? Precision.F32 : Precision.TF32;
  }

  private static Instruction convolution(OpSite op) {
    int spatial = Math.max(sizesOf(op.arrays(2).getFirst()).size() - 2, 0);
    List<Long> padding = op.fields().longs("padding", 2 * spatial, 0);
    return product(op, Opcode.CONVOLUTION, op.operands(), convolution(op, padding));
  }

  private static Attributes.Convolution convolution(OpSite op, List<Long> padding) {
    OpFields fields = op.fields();
    OpFields numbers = fields.structure("dimension_numbers");
    ConvolutionDimensions dimensions =
        new ConvolutionDimensions(
            numbers.dimension("input_batch_dimension"),
            numbers.dimension("input_feature_dimension"),
            numbers.dimensions("input_spatial_dimensions"),
            numbers.dimension("kernel_input_feature_dimension"),
            numbers.dimension("kernel_output_feature_dimension"),
            numbers.dimensions("kernel_spatial_dimensions"),
            numbers.dimension("output_batch_dimension"),
            numbers.dimension("output_feature_dimension"),
            numbers.dimensions("output_spatial_dimensions"));
    List<Long> kernel = sizesOf(op.operands().get(1));
    int count = padding.size() / 2;
    require(
        Stream.of(dimensions.inputSpatial(), dimensions.kernelSpatial(), dimensions.outputSpatial())
                .allMatch(it -> it.size() == count && Axes.range(count + 2).containsAll(it))
            && kernel.size() == count + 2,
        "its dimension numbers must fit the rank of its operands");
    return new Attributes.Convolution(
        ReductionOps.window(
            Axes.pick(kernel, dimensions.kernelSpatial()),
            fields.longs("window_strides", count, 1),
            padding,
            fields.longs("lhs_dilation", count, 1),
            fields.longs("rhs_dilation", count, 1),
            fields.longs("window_reversal", count, 0)),
        dimensions,
        fields.integer("feature_group_count", 1),
        fields.integer("batch_group_count", 1),
        precision(op));
  }

  private static Instruction dynamicConvolution(OpSite op) {
    Builder b = op.b();
    Instruction input = op.arrays(3).getFirst();
    Instruction kernel = op.operands().get(1);
    Instruction padding = op.operands().getLast();
    int spatial = Math.max(sizesOf(input).size() - 2, 0);
    if (op.known(padding).isPresent()) {
      Attributes known = convolution(op, op.sizes(padding, 2 * spatial));
      return product(op, Opcode.CONVOLUTION, List.of(input, kernel), known);
    }
    // The input is padded and dilated first, to the extent that the result's windows cover.
    Attributes.Convolution written = convolution(op, nCopies(2 * spatial, 0L));
    List<Instruction> edges = DynamicOps.entries(b, padding, 2 * spatial, ElementType.S64);
    List<Long> result = DynamicOps.sizesOfRank(op, spatial + 2);
    Instruction zero = b.scalar(input.arrayShape().type(), 0);
    List<WindowDimension> window = new ArrayList<>();
    for (WindowDimension w : written.window()) {
      int i = window.size();
      long places = result.get(written.dimensions().outputSpatial().get(i));
      long extent = (places - 1) * w.stride() + (w.size() - 1) * w.windowDilation() + 1;
      Instruction step = b.scalar(ElementType.S64, w.baseDilation());
      int dimension = written.dimensions().inputSpatial().get(i);
      input =
          DynamicOps.spread(b, input, zero, dimension, edges.get(2 * i), step, Math.max(extent, 0));
      window.add(
          new WindowDimension(w.size(), w.stride(), 0, 0, 1, w.windowDilation(), w.reversed()));
    }
    Attributes unpadded =
        new Attributes.Convolution(
            List.copyOf(window),
            written.dimensions(),
            written.featureGroups(),
            written.batchGroups(),
            written.precision());
    return product(op, Opcode.CONVOLUTION, List.of(input, kernel), unpadded);
  }

  private static Instruction fft(OpSite op) {
    Attributes fft =
        new Attributes.Fft(
            op.fields().choice("fft_type", "", Attributes.Fft.Kind.class),
            op.fields().longs("fft_length"));
    return op.b().make(Opcode.FFT, op.arrays(), fft);
  }

  private static Instruction triangularSolve(OpSite op) {
    OpFields fields = op.fields();
    Attributes solve =
        new Attributes.TriangularSolve(
            fields.flag("left_side"),
            fields.flag("lower"),
            fields.flag("unit_diagonal"),
            fields.choice("transpose_a", "", Attributes.TriangularSolve.Transpose.class));
    return op.b().make(Opcode.TRIANGULAR_SOLVE, op.arrays(), solve);
  }
}
