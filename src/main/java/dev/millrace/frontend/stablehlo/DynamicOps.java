package dev.millrace.frontend.stablehlo;

import static dev.millrace.frontend.stablehlo.Checks.require;
import static dev.millrace.frontend.stablehlo.Checks.unsupported;
import static dev.millrace.hlo.Attributes.None.NONE;
import static dev.millrace.hlo.build.Builder.sizesOf;
import static java.util.Collections.nCopies;

import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.List;
import java.util.Optional;

/**
 * Operations that take their sizes as operands. Nearly always those are known once the arguments'
 * shapes are, and the operation becomes its static twin. Where they depend on data, the result's
 * type must give its sizes.
 */
final class DynamicOps {
  private static final ElementType INDEX = ElementType.S64;

  private DynamicOps() {}

  static void define(OpTable table) {
    table.one(
        "dynamic_iota",
        op ->
            op.b().iota(op.shapeFrom(op.onlyArray(), 0), op.fields().dimension("iota_dimension")));
    table.one(
        "dynamic_broadcast_in_dim",
        op ->
            MovementOps.broadcast(
                op.b(),
                op.arrays(2).getFirst(),
                op.shapeFrom(op.operands().getLast(), 0).dimensions(),
                op.fields().dimensions("broadcast_dimensions")));
    table.one("dynamic_reshape", DynamicOps::reshape);
    table.one("real_dynamic_slice", DynamicOps::slice);
    table.one("dynamic_pad", DynamicOps::pad);
    table.one("dynamic_gather", DynamicOps::gather);
  }

  private static Instruction reshape(OpSite op) {
    Instruction operand = op.arrays(2).getFirst();
    Instruction sizes = op.operands().getLast();
    if (op.known(sizes).isPresent() || op.resultTensor(0).bounds().isEmpty()) {
      return op.b().reshape(operand, op.shapeFrom(sizes, 0).dimensions());
    }
    ArrayShape bounded = op.declared();
    List<Instruction> actual = entries(op.b(), sizes, bounded.rank(), ElementType.S32);
    return op.b().make(Opcode.DYNAMIC_RESHAPE, bounded, Axes.join(List.of(operand), actual), NONE);
  }

  private static Instruction slice(OpSite op) {
    Builder b = op.b();
    Instruction operand = op.arrays(4).getFirst();
    Instruction start = op.operands().get(1);
    Instruction limit = op.operands().get(2);
    Instruction stride = op.operands().get(3);
    int rank = sizesOf(operand).size();
    if (allKnown(op, 1)) {
      return MovementOps.slice(
          b, operand, op.sizes(start, rank), op.sizes(limit, rank), op.sizes(stride, rank));
    }
    List<Instruction> starts = entries(b, start, rank, INDEX);
    if (op.known(stride).equals(Optional.of(nCopies(rank, 1L)))) {
      // JAX writes a dynamic slice of symbolic size with limit = start + size.
      int added = limit.opcode() == Opcode.ADD ? limit.operands().indexOf(start) : -1;
      ArrayShape shape = added < 0 ? op.declared() : op.shapeFrom(limit.operand(1 - added), 0);
      return b.dynamicSlice(operand, starts, fixed(shape));
    }
    List<Instruction> strides = entries(b, stride, rank, INDEX);
    List<Long> sizes = sizesOfRank(op, rank);
    Instruction result = operand;
    for (int d = 0; d < rank; d++) {
      Instruction steps = b.apply(Opcode.MULTIPLY, positions(b, sizes.get(d)), strides.get(d));
      result = MovementOps.take(b, result, b.apply(Opcode.ADD, steps, starts.get(d)), d, 0);
    }
    return result;
  }

  private static Instruction pad(OpSite op) {
    List<Instruction> operands = op.arrays(5);
    int rank = sizesOf(operands.getFirst()).size();
    if (allKnown(op, 2)) {
      return MovementOps.pad(
          op,
          op.sizes(operands.get(2), rank),
          op.sizes(operands.get(3), rank),
          op.sizes(operands.get(4), rank));
    }
    List<Instruction> low = entries(op.b(), operands.get(2), rank, INDEX);
    List<Instruction> interior = entries(op.b(), operands.get(4), rank, INDEX);
    List<Long> sizes = sizesOfRank(op, rank);
    Instruction result = operands.getFirst();
    for (int d = 0; d < rank; d++) {
      Instruction step = op.b().apply(Opcode.ADD, interior.get(d), 1);
      result = spread(op.b(), result, operands.get(1), d, low.get(d), step, sizes.get(d));
    }
    return result;
  }

  /** Pads one dimension to a size, so that element i lands at {@code low + i * step}. */
  static Instruction spread(
      Builder b,
      Instruction array,
      Instruction filler,
      int dimension,
      Instruction low,
      Instruction step,
      long size) {
    long count = sizesOf(array).get(dimension);
    Instruction offset = b.apply(Opcode.SUBTRACT, positions(b, size), low);
    Instruction hits =
        b.apply(
            Opcode.AND,
            b.compare(Direction.GE, offset, 0),
            b.compare(Direction.EQ, b.apply(Opcode.REMAINDER, offset, step), 0));
    // All else takes the filler at the end, where a gather also clamps what is past it.
    Instruction source =
        b.select(hits, b.apply(Opcode.DIVIDE, offset, step), b.scalar(INDEX, count));
    return MovementOps.take(b, b.pad(array, filler, dimension, 0, 1), source, dimension, 0);
  }

  private static Instruction gather(OpSite op) {
    List<Instruction> arrays = op.arrays(3).subList(0, 2);
    int rank = sizesOf(arrays.getFirst()).size();
    if (allKnown(op, 2)) {
      return MovementOps.gather(op, arrays, op.sizes(op.operands().getLast(), rank));
    }
    IndexingDimensions numbers = MovementOps.gatherDimensions(op);
    List<Long> result = fixed(op.declared());
    List<Integer> kept = Axes.except(rank, Axes.join(numbers.collapsed(), numbers.operandBatch()));
    require(
        kept.size() == numbers.window().size()
            && Axes.range(result.size()).containsAll(numbers.window()),
        "offset_dims must name a dimension of its result for each that a slice keeps");
    List<Long> slice =
        Axes.range(rank).stream()
            .map(d -> kept.contains(d) ? result.get(numbers.window().get(kept.indexOf(d))) : 1L)
            .toList();
    return MovementOps.gather(op, arrays, slice);
  }

  /** The elements of a vector, as scalars. */
  static List<Instruction> entries(Builder b, Instruction vector, int count, ElementType type) {
    require(vector.arrayShape().elementCount() == count, "expected " + count + " sizes or indices");
    Instruction flat = b.convert(b.reshape(vector, List.of((long) count)), type);
    return Axes.range(count).stream()
        .map(i -> b.reshape(b.slice(flat, 0, i, i + 1L), List.of()))
        .toList();
  }

  /** The sizes in the result's type, which must have this rank. */
  static List<Long> sizesOfRank(OpSite op, int rank) {
    require(op.declared().rank() == rank, "its result must have the rank of its operand");
    return fixed(op.declared());
  }

  private static List<Long> fixed(ArrayShape shape) {
    if (!shape.dynamicDimensions().isEmpty()) {
      throw unsupported("sizes that depend on data are not supported");
    }
    return shape.dimensions();
  }

  private static boolean allKnown(OpSite op, int first) {
    return op.operands().stream().skip(first).allMatch(operand -> op.known(operand).isPresent());
  }

  private static Instruction positions(Builder b, long count) {
    return b.iota(ArrayShape.of(INDEX, count), 0);
  }
}
