package dev.millrace.compiler.lower;

import dev.millrace.compiler.kernel.Gemm;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.compiler.lower.MatrixView.View;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.Dequantization;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * One operand of a dot, which the kernel reads as strided matrices.
 *
 * @param matrices with the free dimensions as rows and the contracted ones as columns
 * @param source where it can be read in place; absent, it is copied
 */
record DotFactor(
    Instruction value, MatrixView matrices, RightFactor layout, Optional<Source> source)
    implements Factor {
  private static final int MAX_VIEWS = 8;

  record Source(Instruction instruction, View view) {}

  static DotFactor of(Instruction value, List<Integer> batch, List<Integer> contracting) {
    List<Long> sizes = value.arrayShape().dimensions();
    MatrixView matrices =
        new MatrixView(
            sizes, batch, MatrixView.others(sizes.size(), batch, contracting), contracting);
    return new DotFactor(
        value, matrices, RightFactor.plain(value.arrayShape().type()), Optional.empty());
  }

  long free() {
    return matrices.rowCount();
  }

  long depth() {
    return matrices.columnCount();
  }

  long batchCount() {
    return Axes.product(sizes(matrices.batch()));
  }

  /** Whether it is computed from narrower values, element by element. */
  boolean isConverted() {
    return Dequantization.of(ProductTypes.origin(value)).isPresent()
        || value.opcode() == Opcode.CONVERT
        || ProductTypes.narrowest(value).bits()
            < Math.min(Float.SIZE, value.arrayShape().type().bits());
  }

  /** This factor with elements of a type, in place if some buffer behind it has them. */
  DotFactor in(ElementType type) {
    Instruction current = value;
    List<Index> at = Index.axes(matrices.sizes());
    Optional<Source> furthest = Optional.empty();
    for (int depth = 0; depth < MAX_VIEWS; depth++) {
      Optional<View> view = matrices.view(Index.flatten(at, current.arrayShape().dimensions()));
      boolean hasType = current.arrayShape().type() == type;
      if (hasType && view.isPresent()) {
        furthest = Optional.of(new Source(current, view.get()));
      }
      if (ProductTypes.VIEWS.contains(current.opcode()) && !ProductTypes.isDotResult(current)) {
        at = FusedElements.operandIndex(current, at);
      } else if (hasType || !ProductTypes.widensExactly(current)) {
        break;
      }
      current = current.operand(0);
    }
    return new DotFactor(value, matrices, RightFactor.plain(type), furthest);
  }

  /** This factor before it was widened, if a kernel can read that in place as its right one. */
  Optional<DotFactor> narrow() {
    ElementType type = ProductTypes.narrowest(value);
    return Optional.of(in(type))
        .filter(it -> type.bits() >= Byte.SIZE && type != ElementType.F32 && it.source.isPresent())
        .filter(it -> it.source.orElseThrow().view().strides().row() == 1);
  }

  @Override
  public List<ProductLowering.Need> needs() {
    return List.of(
        new ProductLowering.Need(
            source.map(Source::instruction).orElse(value), source.isPresent()));
  }

  @Override
  public Stored store(Scope scope, Instruction dot, boolean isRight) {
    MatrixView oriented = isRight ? matrices.transposed() : matrices;
    if (source.isPresent()) {
      View view = source.get().view();
      return new Stored(
          scope.device(source.get().instruction()), isRight ? view.transposed() : view, depth());
    }
    // The copy keeps the operand's innermost dimension innermost, so its loop needs no gather.
    boolean downColumns = oriented.rows().contains(matrices.sizes().size() - 1);
    List<Integer> order = (downColumns ? oriented.transposed() : oriented).order();
    TaskBuffer copy =
        scope.map(
            dot,
            ArrayShape.of(layout.type(), sizes(order)),
            (kernel, at) -> kernel.read(value, inOwnOrder(order, at)));
    return new Stored(
        copy, oriented.view(MatrixView.address(matrices.sizes(), order)).orElseThrow(), depth());
  }

  /** The element of one of the matrices at a step of the depth and a place on the free side. */
  List<Index> coordinates(Index matrix, Index step, Index free) {
    List<Index> at = new ArrayList<>(matrix.unflatten(sizes(matrices.batch())));
    at.addAll(free.unflatten(sizes(matrices.rows())));
    at.addAll(step.unflatten(sizes(matrices.columns())));
    return inOwnOrder(matrices.order(), at);
  }

  /** The view of a copy whose matrices, of so many elements, follow each other. */
  View denseView(long matrixElements, long rowStride) {
    List<Long> batchStrides = new ArrayList<>();
    long stride = matrixElements;
    for (long size : sizes(matrices.batch()).reversed()) {
      batchStrides.addFirst(stride);
      stride *= size;
    }
    return new View(0, batchStrides, new Gemm.Strides(rowStride, 1));
  }

  private List<Long> sizes(List<Integer> dimensions) {
    return dimensions.stream().map(matrices.sizes()::get).toList();
  }

  private static List<Index> inOwnOrder(List<Integer> order, List<Index> at) {
    return IntStream.range(0, at.size()).mapToObj(d -> at.get(order.indexOf(d))).toList();
  }
}
