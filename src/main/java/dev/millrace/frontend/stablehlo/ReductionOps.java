package dev.millrace.frontend.stablehlo;

import static dev.millrace.frontend.stablehlo.Checks.require;
import static dev.millrace.hlo.build.Builder.sizesOf;
import static java.util.Collections.nCopies;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Shape;
import java.util.List;

/** Operations that apply a region to many elements, and the batch norms. */
final class ReductionOps {
  private ReductionOps() {}

  static void define(OpTable table) {
    table.many("reduce", ReductionOps::reduce);
    table.many(
        "reduce_window", op -> reduceWindow(op, op.arrays(), window(op), op.onlyComputation()));
    table.one("select_and_scatter", ReductionOps::selectAndScatter);
    table.many("scatter", ReductionOps::scatter);
    table.many("sort", ReductionOps::sort);
    table.many("batch_norm_grad", op -> batchNorm(op, Opcode.BATCH_NORM_GRAD));
    table.many("batch_norm_inference", op -> batchNorm(op, Opcode.BATCH_NORM_INFERENCE));
    table.many("batch_norm_training", op -> batchNorm(op, Opcode.BATCH_NORM_TRAINING));
  }

  /** A reducer may work in wider types than its inputs have. Its parameters repeat as needed. */
  static List<Instruction> promoted(Builder b, List<Instruction> inputs, Computation reducer) {
    List<Instruction> parameters = reducer.parameters();
    require(
        !parameters.isEmpty() && parameters.stream().allMatch(p -> p.shape() instanceof ArrayShape),
        "its region must take tensors");
    return Axes.range(inputs.size()).stream()
        .map(
            i ->
                b.convert(inputs.get(i), parameters.get(i % parameters.size()).arrayShape().type()))
        .toList();
  }

  private static List<Instruction> reduce(OpSite op) {
    Computation reducer = op.onlyComputation();
    Attributes reduce = new Attributes.Reduce(op.fields().dimensions("dimensions"), reducer);
    return op.results(op.b().make(Opcode.REDUCE, promoted(op.b(), op.arrays(), reducer), reduce));
  }

  static List<Instruction> reduceWindow(
      OpSite op, List<Instruction> operands, List<WindowDimension> window, Computation reducer) {
    Attributes reduce = new Attributes.ReduceWindow(window, reducer);
    return op.results(
        op.b().make(Opcode.REDUCE_WINDOW, promoted(op.b(), operands, reducer), reduce));
  }

  private static List<WindowDimension> window(OpSite op) {
    int rank = sizesOf(op.arrays().getFirst()).size();
    OpFields fields = op.fields();
    return window(
        fields.longs("window_dimensions", rank, 1),
        fields.longs("window_strides", rank, 1),
        fields.longs("padding", 2 * rank, 0),
        fields.longs("base_dilations", rank, 1),
        fields.longs("window_dilations", rank, 1),
        nCopies(rank, 0L));
  }

  /**
   * @param padding low and high for each dimension in turn
   */
  static List<WindowDimension> window(
      List<Long> sizes,
      List<Long> strides,
      List<Long> padding,
      List<Long> baseDilations,
      List<Long> windowDilations,
      List<Long> reversed) {
    return Axes.range(sizes.size()).stream()
        .map(
            d ->
                new WindowDimension(
                    sizes.get(d),
                    strides.get(d),
                    padding.get(2 * d),
                    padding.get(2 * d + 1),
                    baseDilations.get(d),
                    windowDilations.get(d),
                    reversed.get(d) != 0))
        .toList();
  }

  private static Instruction selectAndScatter(OpSite op) {
    Builder b = op.b();
    Computation select = op.computation(op.regions(2).getFirst());
    Computation scatter = op.computation(op.regions(2).getLast());
    List<Instruction> operands = promoted(b, op.arrays(3), scatter);
    Shape wide = ArrayShape.of(operands.getFirst().arrayShape().type());
    Computation selectWide =
        operands.equals(op.operands())
            ? select
            : b.computation(
                select.name(),
                List.of(wide, wide),
                (c, pair) ->
                    c.make(Opcode.CALL, promoted(c, pair, select), new Attributes.Call(select)));
    Attributes attributes = new Attributes.SelectAndScatter(window(op), selectWide, scatter);
    return b.make(Opcode.SELECT_AND_SCATTER, operands, attributes);
  }

  private static List<Instruction> scatter(OpSite op) {
    Builder b = op.b();
    List<Instruction> operands = op.arrays();
    int count = operands.size() / 2;
    Computation combiner = op.onlyComputation();
    OpFields numbers = op.fields().structure("scatter_dimension_numbers");
    Attributes scatter =
        new Attributes.Scatter(
            new IndexingDimensions(
                numbers.dimensions("update_window_dims"),
                numbers.dimensions("inserted_window_dims"),
                numbers.dimensions("scatter_dims_to_operand_dims"),
                numbers.dimensions("input_batching_dims"),
                numbers.dimensions("scatter_indices_batching_dims"),
                numbers.dimension("index_vector_dim", 0)),
            op.fields().flag("indices_are_sorted"),
            op.fields().flag("unique_indices"),
            combiner);
    List<Instruction> promoted =
        Axes.join(
            promoted(b, operands.subList(0, count), combiner),
            List.of(operands.get(count)),
            promoted(b, operands.subList(count + 1, operands.size()), combiner));
    return op.results(b.make(Opcode.SCATTER, promoted, scatter));
  }

  private static List<Instruction> sort(OpSite op) {
    int dimension = op.fields().dimension("dimension", -1);
    dimension += dimension < 0 ? sizesOf(op.arrays().getFirst()).size() : 0;
    return op.b()
        .sort(
            op.arrays(),
            new Attributes.Sort(dimension, op.fields().flag("is_stable"), op.onlyComputation()));
  }

  private static List<Instruction> batchNorm(OpSite op, Opcode opcode) {
    Attributes norm =
        new Attributes.BatchNorm(
            (float) op.fields().real("epsilon"), op.fields().dimension("feature_index"));
    return op.results(op.b().make(opcode, op.arrays(), norm));
  }
}
