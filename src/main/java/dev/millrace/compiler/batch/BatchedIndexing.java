package dev.millrace.compiler.batch;

import static dev.millrace.compiler.batch.BatchSite.prepend;
import static dev.millrace.compiler.batch.BatchSite.shifted;
import static dev.millrace.compiler.batch.BatchSite.withAxis;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Shape;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;

/**
 * Operations whose indices come from data. Where those differ by caller, the rows are a batching
 * dimension of a gather or a scatter, so that no index can reach another caller's row.
 */
final class BatchedIndexing {
  private BatchedIndexing() {}

  static Instruction gather(BatchSite site, Attributes.Gather gather) {
    List<Long> sizes =
        site.isMapped(0)
            ? prepend(site.isMapped(1) ? 1 : site.size(), gather.sliceSizes())
            : gather.sliceSizes();
    IndexingDimensions dimensions = map(gather.dimensions(), site.isMapped(0), site.isMapped(1));
    return site.make(site.withRows(0), new Attributes.Gather(dimensions, sizes, false));
  }

  static Instruction scatter(BatchSite site, Attributes.Scatter scatter) {
    int indices = site.operands().size() / 2;
    IndexingDimensions dimensions = map(scatter.dimensions(), true, site.isMapped(indices));
    return site.make(
        Axes.splice(site.allRows(), indices, List.of(site.operand(indices))),
        new Attributes.Scatter(dimensions, false, scatter.uniqueIndices(), scatter.combiner()));
  }

  static Instruction dynamicSlice(BatchSite site, List<Long> sizes) {
    if (site.allShared(1)) {
      return site.make(
          withZeroStart(site, 1), new Attributes.DynamicSlice(prepend(site.size(), sizes)));
    }
    boolean mapped = site.isMapped(0);
    return site.make(
        Opcode.GATHER,
        List.of(site.operand(0), starts(site, 1, sizes)),
        new Attributes.Gather(
            map(oneWindow(sizes.size()), mapped, true),
            mapped ? prepend(1L, sizes) : sizes,
            false));
  }

  static Instruction dynamicUpdate(BatchSite site) {
    if (site.allShared(2)) {
      return site.make(withZeroStart(site, 2), Attributes.None.NONE);
    }
    ArrayShape update = site.original().operand(1).arrayShape();
    Shape scalar = ArrayShape.of(update.type());
    Computation replace =
        site.builder().computation("replace", List.of(scalar, scalar), (_, both) -> both.getLast());
    return site.make(
        Opcode.SCATTER,
        List.of(site.rows(0), starts(site, 2, update.dimensions()), site.rows(1)),
        new Attributes.Scatter(map(oneWindow(update.rank()), true, true), false, true, replace));
  }

  private static IndexingDimensions map(
      IndexingDimensions of, boolean operandMapped, boolean indicesMapped) {
    UnaryOperator<List<Integer>> inOperand = operandMapped ? BatchSite::shifted : it -> it;
    UnaryOperator<List<Integer>> inIndices = indicesMapped ? BatchSite::shifted : it -> it;
    boolean both = operandMapped && indicesMapped;
    return new IndexingDimensions(
        indicesMapped ? shifted(of.window()) : withAxis(of.window()),
        inOperand.apply(of.collapsed()),
        inOperand.apply(of.indexed()),
        both ? withAxis(of.operandBatch()) : inOperand.apply(of.operandBatch()),
        both ? withAxis(of.indicesBatch()) : inIndices.apply(of.indicesBatch()),
        of.indexVector() + (indicesMapped ? 1 : 0));
  }

  /** How a vector of starts picks one window. */
  private static IndexingDimensions oneWindow(int rank) {
    return new IndexingDimensions(
        Axes.range(rank), List.of(), Axes.range(rank), List.of(), List.of(), 0);
  }

  private static List<Instruction> withZeroStart(BatchSite site, int arrays) {
    List<Instruction> operands = new ArrayList<>(site.withRows(arrays));
    ElementType type =
        operands.size() > arrays ? operands.getLast().arrayShape().type() : ElementType.S32;
    operands.add(arrays, site.builder().scalar(type, 0));
    return operands;
  }

  /** A vector for each row, clamped: a scatter would skip the window that an update moves in. */
  private static Instruction starts(BatchSite site, int first, List<Long> window) {
    Builder builder = site.builder();
    List<Instruction> columns = new ArrayList<>();
    for (int d = 0; d < window.size(); d++) {
      Instruction start = site.rows(first + d);
      boolean signed = start.arrayShape().type().isSigned();
      Instruction wide = builder.convert(start, signed ? ElementType.S64 : ElementType.U64);
      long last = site.original().operand(0).arrayShape().dimension(d) - window.get(d);
      Instruction clamped =
          builder.apply(Opcode.MINIMUM, builder.apply(Opcode.MAXIMUM, wide, 0), last);
      columns.add(
          builder.reshape(builder.convert(clamped, ElementType.S64), List.of(site.size(), 1L)));
    }
    return builder.concatenate(columns, 1);
  }
}
