package dev.millrace.compiler.batch;

import static dev.millrace.compiler.batch.BatchSite.prepend;
import static dev.millrace.compiler.batch.BatchSite.shifted;
import static dev.millrace.compiler.batch.BatchSite.withAxis;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Pad.Padding;
import dev.millrace.hlo.Attributes.Slice.Range;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.hlo.analysis.DotSide;
import dev.millrace.hlo.build.Builder;
import java.util.List;

/** How each operation of a normalized module takes a new leading axis. */
final class BatchedOperations {
  private BatchedOperations() {}

  static Instruction map(BatchSite site) {
    Instruction original = site.original();
    int inputs = site.operands().size() / 2;
    return switch (original.attributes()) {
      case Attributes.Dimensions(var dimensions) ->
          site.make(
              site.allRows(),
              new Attributes.Dimensions(
                  original.opcode() == Opcode.REVERSE
                      ? shifted(dimensions)
                      : withAxis(dimensions)));
      case Attributes.Dimension(int joined) when original.opcode() == Opcode.CONCATENATE ->
          site.make(site.allRows(), new Attributes.Dimension(joined + 1));
      case Attributes.Slice(var ranges) ->
          site.make(
              site.allRows(), new Attributes.Slice(prepend(new Range(0, site.size(), 1), ranges)));
      case Attributes.Pad(var paddings) when site.allShared(1) ->
          site.make(site.withRows(1), new Attributes.Pad(prepend(new Padding(0, 0, 0), paddings)));
      case Attributes.Reduce(var dimensions, var reducer) when site.allShared(inputs) ->
          site.make(site.withRows(inputs), new Attributes.Reduce(shifted(dimensions), reducer));
      case Attributes.ReduceWindow(var window, var reducer) when site.allShared(inputs) ->
          site.make(
              site.withRows(inputs),
              new Attributes.ReduceWindow(prepend(WindowDimension.UNIT, window), reducer));
      case Attributes.Sort(int dimension, boolean stable, var comparator) ->
          site.make(site.allRows(), new Attributes.Sort(dimension + 1, stable, comparator));
      case Attributes.Dot dot -> dot(site, dot);
      case Attributes.Convolution convolution when !site.isMapped(1) ->
          convolution(site, convolution);
      case Attributes.Gather gather -> BatchedIndexing.gather(site, gather);
      case Attributes.Scatter scatter -> BatchedIndexing.scatter(site, scatter);
      case Attributes.DynamicSlice(var sizes) -> BatchedIndexing.dynamicSlice(site, sizes);
      case Attributes.None _ when original.opcode() == Opcode.DYNAMIC_UPDATE_SLICE ->
          BatchedIndexing.dynamicUpdate(site);
      case Attributes.Rng rng when site.allShared(0) -> site.make(site.withRows(0), rng);
      default ->
          takesLeadingAxes(original)
              ? site.make(site.allRows(), original.attributes())
              : site.rowByRow();
    };
  }

  private static boolean takesLeadingAxes(Instruction instruction) {
    return switch (instruction.opcode()) {
      case BITCAST_CONVERT, CHOLESKY, COPY, FFT, MAP, RESHAPE, TRIANGULAR_SOLVE -> true;
      // The other targets run on the host, one matrix at a time.
      case CUSTOM_CALL ->
          switch (CustomCallTarget.of(instruction)) {
            case CHOLESKY, HOUSEHOLDER_PRODUCT, LU, PERMUTED_LU, PIVOTS_TO_PERMUTATION, QR -> true;
            case TRIANGULAR_SOLVE -> instruction.operands().size() == 2;
            default -> false;
          };
      default -> instruction.opcode().isElementwise();
    };
  }

  /** Beside a shared operand the rows are one more free dimension, and else a batch dimension. */
  private static Instruction dot(BatchSite site, Attributes.Dot dot) {
    boolean both = site.isMapped(0) && site.isMapped(1);
    DotSide left = side(DotSide.left(site.operand(0), dot), site.isMapped(0), both);
    DotSide right = side(DotSide.right(site.operand(1), dot), site.isMapped(1), both);
    Instruction product = DotSide.multiply(site.builder(), left, right, site.original());
    int rows = both ? 0 : left.batch().size() + (site.isMapped(0) ? 0 : left.free().size());
    return site.builder()
        .transpose(product, prepend(rows, Axes.except(product.arrayShape().rank(), List.of(rows))));
  }

  private static DotSide side(DotSide side, boolean mapped, boolean both) {
    return mapped
        ? new DotSide(
            side.operand(),
            both ? withAxis(side.batch()) : shifted(side.batch()),
            shifted(side.contracting()))
        : side;
  }

  /** A normalized convolution has its images first, so the rows become more of them. */
  private static Instruction convolution(BatchSite site, Attributes.Convolution convolution) {
    Builder builder = site.builder();
    Instruction original = site.original();
    List<Long> sizes = Builder.sizesOf(original.operand(0));
    List<Long> images = Axes.splice(sizes, 0, List.of(site.size() * sizes.getFirst()));
    Instruction all =
        builder.product(
            Opcode.CONVOLUTION,
            List.of(builder.reshape(site.operand(0), images), site.operand(1)),
            convolution,
            original.arrayShape().type());
    return builder.reshape(all, prepend(site.size(), Builder.sizesOf(original)));
  }
}
