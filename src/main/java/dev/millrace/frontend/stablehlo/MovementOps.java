package dev.millrace.frontend.stablehlo;

import static dev.millrace.frontend.stablehlo.Checks.invalid;
import static dev.millrace.frontend.stablehlo.Checks.require;
import static dev.millrace.frontend.stablehlo.Checks.unsupported;
import static dev.millrace.hlo.build.Builder.resized;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/** Operations that make or move elements, with sizes that their attributes and types give. */
final class MovementOps {
  private MovementOps() {}

  static void define(OpTable table) {
    table.one("constant", MovementOps::constant);
    table.one("iota", op -> op.b().iota(op.declared(), op.fields().dimension("iota_dimension")));
    table.one("reshape", op -> op.b().reshape(op.onlyArray(), op.declared().dimensions()));
    table.one("transpose", op -> along(op, Opcode.TRANSPOSE, "permutation"));
    table.one("reverse", op -> along(op, Opcode.REVERSE, "dimensions"));
    table.one("broadcast", MovementOps::broadcastInFront);
    table.one(
        "broadcast_in_dim",
        op ->
            broadcast(
                op.b(),
                op.onlyArray(),
                op.declared().dimensions(),
                op.fields().dimensions("broadcast_dimensions")));
    table.one("concatenate", op -> op.b().make(Opcode.CONCATENATE, op.arrays(), dimension(op)));
    table.one("slice", MovementOps::slice);
    table.one("pad", MovementOps::pad);
    table.one("dynamic_slice", MovementOps::dynamicSlice);
    table.one("dynamic_update_slice", ElementwiseOps.plain(Opcode.DYNAMIC_UPDATE_SLICE));
    table.one("gather", op -> gather(op, op.arrays(2), op.fields().longs("slice_sizes")));
    table.one("torch_index_select", MovementOps::indexSelect);
    table.one("get_dimension_size", MovementOps::dimensionSize);
    table.one(
        "set_dimension_size",
        op -> op.b().make(Opcode.SET_DIMENSION_SIZE, op.arrays(), dimension(op)));
  }

  private static Instruction constant(OpSite op) {
    op.operands(0);
    if (!(op.fields().get("value") instanceof Attribute.Dense dense)) {
      throw unsupported("its value must be given as dense<...> or dense_resource<...>");
    }
    Instruction constant = op.b().constant(dense.values());
    return sizesOf(constant).isEmpty()
        ? op.b().splat(constant, dense.type().dimensions())
        : constant;
  }

  private static Instruction along(OpSite op, Opcode opcode, String dimensions) {
    return op.b()
        .make(opcode, op.arrays(), new Attributes.Dimensions(op.fields().dimensions(dimensions)));
  }

  private static Attributes.Dimension dimension(OpSite op) {
    return new Attributes.Dimension(op.fields().dimension("dimension"));
  }

  private static Instruction broadcastInFront(OpSite op) {
    List<Long> added = op.fields().longs("broadcast_sizes");
    List<Long> sizes = Axes.join(added, sizesOf(op.onlyArray()));
    require(
        sizes.size() == op.resultTensor(0).dimensions().size(), "its sizes do not fit its type");
    return broadcast(op.b(), op.onlyArray(), sizes, Axes.range(added.size(), sizes.size()));
  }

  /** Unlike HLO's, this broadcast also stretches dimensions of size one. */
  static Instruction broadcast(
      Builder b, Instruction operand, List<Long> sizes, List<Integer> dimensions) {
    List<Long> own = sizesOf(operand);
    require(
        dimensions.size() == own.size()
            && Set.copyOf(dimensions).size() == own.size()
            && dimensions.stream().allMatch(d -> d >= 0 && d < sizes.size()),
        "it must name a dimension of its result for each of its operand, and none twice");
    List<Integer> kept = new ArrayList<>();
    for (int d = 0; d < own.size(); d++) {
      if (own.get(d).equals(sizes.get(dimensions.get(d)))) {
        kept.add(d);
      } else if (own.get(d) != 1) {
        throw invalid(operand.shape() + " does not broadcast to " + resized(operand, sizes));
      }
    }
    return b.broadcast(
        b.reshape(operand, Axes.pick(own, kept)), sizes, Axes.pick(dimensions, kept));
  }

  private static Instruction slice(OpSite op) {
    int rank = sizesOf(op.onlyArray()).size();
    OpFields fields = op.fields();
    return slice(
        op.b(),
        op.onlyArray(),
        fields.longs("start_indices", rank, 0),
        fields.longs("limit_indices", rank, -1),
        fields.longs("strides", rank, 1));
  }

  static Instruction slice(
      Builder b, Instruction operand, List<Long> starts, List<Long> limits, List<Long> strides) {
    return b.slice(
        operand,
        Axes.range(starts.size()).stream()
            .map(d -> new Attributes.Slice.Range(starts.get(d), limits.get(d), strides.get(d)))
            .toList());
  }

  private static Instruction pad(OpSite op) {
    int rank = sizesOf(op.arrays(2).getFirst()).size();
    OpFields fields = op.fields();
    return pad(
        op,
        fields.longs("edge_padding_low", rank, 0),
        fields.longs("edge_padding_high", rank, 0),
        fields.longs("interior_padding", rank, 0));
  }

  static Instruction pad(OpSite op, List<Long> low, List<Long> high, List<Long> interior) {
    return op.b()
        .pad(
            op.operands().get(0),
            op.operands().get(1),
            Axes.range(low.size()).stream()
                .map(d -> new Attributes.Pad.Padding(low.get(d), high.get(d), interior.get(d)))
                .toList());
  }

  private static Instruction dynamicSlice(OpSite op) {
    Attributes sizes = new Attributes.DynamicSlice(op.fields().longs("slice_sizes"));
    return op.b().make(Opcode.DYNAMIC_SLICE, op.arrays(), sizes);
  }

  static Instruction gather(OpSite op, List<Instruction> operands, List<Long> sliceSizes) {
    Attributes gather =
        new Attributes.Gather(
            gatherDimensions(op), sliceSizes, op.fields().flag("indices_are_sorted"));
    return op.b().make(Opcode.GATHER, operands, gather);
  }

  static IndexingDimensions gatherDimensions(OpSite op) {
    OpFields numbers = op.fields().structure("dimension_numbers");
    return new IndexingDimensions(
        numbers.dimensions("offset_dims"),
        numbers.dimensions("collapsed_slice_dims"),
        numbers.dimensions("start_index_map"),
        numbers.dimensions("operand_batching_dims"),
        numbers.dimensions("start_indices_batching_dims"),
        numbers.dimension("index_vector_dim", 0));
  }

  private static Instruction indexSelect(OpSite op) {
    Instruction array = op.arrays(2).getFirst();
    Instruction indices = op.operands().getLast();
    int dimension = op.fields().dimension("dim");
    int batch = op.fields().dimension("batch_dims");
    dimension += dimension < 0 ? sizesOf(array).size() : 0;
    batch += batch < 0 ? sizesOf(indices).size() : 0;
    require(
        batch >= 0
            && batch <= Math.min(dimension, sizesOf(indices).size())
            && dimension < sizesOf(array).size(),
        "dim and batch_dims must be within the ranks of its operands");
    return take(op.b(), array, indices, dimension, batch);
  }

  /** NumPy's {@code take}, for each position along the first {@code batch} dimensions of both. */
  static Instruction take(
      Builder b, Instruction array, Instruction indices, int dimension, int batch) {
    int rank = sizesOf(array).size();
    int added = sizesOf(indices).size() - batch;
    List<Long> slice = new ArrayList<>(sizesOf(array));
    Axes.join(Axes.range(batch), List.of(dimension))
        .forEach(d -> slice.set(d, Math.min(slice.get(d), 1)));
    IndexingDimensions numbers =
        new IndexingDimensions(
            Axes.join(
                Axes.range(batch, dimension), Axes.range(dimension + added, rank - 1 + added)),
            List.of(dimension),
            List.of(dimension),
            Axes.range(batch),
            Axes.range(batch),
            batch + added);
    Attributes gather = new Attributes.Gather(numbers, List.copyOf(slice), false);
    return b.make(Opcode.GATHER, List.of(array, indices), gather);
  }

  private static Instruction dimensionSize(OpSite op) {
    ArrayShape shape = op.onlyArray().arrayShape();
    int dimension = dimension(op).dimension();
    // Built in any case, since that checks the dimension and that its size fits.
    Instruction size = op.b().make(Opcode.GET_DIMENSION_SIZE, op.operands(), dimension(op));
    return shape.dynamicDimensions().contains(dimension)
        ? size
        : op.b().scalar(ElementType.S32, shape.dimension(dimension));
  }
}
