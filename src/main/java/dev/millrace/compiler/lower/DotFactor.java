package dev.millrace.compiler.lower;

import dev.millrace.compiler.kernel.Gemm;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.compiler.lower.MatrixView.View;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * One operand of a dot, and the form in which the kernel reads it.
 *
 * @param matrices with the free dimensions as rows and the contracted ones as columns
 * @param source where it can be read in place; absent, it is copied
 */
record DotFactor(
    Instruction value, MatrixView matrices, RightFactor layout, Optional<Source> source) {
  private static final int MAX_VIEWS = 8;

  record Source(Instruction instruction, View view) {}

  record Stored(TaskBuffer buffer, View view) {}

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

  boolean isConverted() {
    return value.opcode() == Opcode.CONVERT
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
      if (ProductTypes.VIEWS.contains(current.opcode()) && !isDotResult(current)) {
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

  DotFactor packed(RightFactor panels) {
    return new DotFactor(value, matrices, panels, Optional.empty());
  }

  ProductLowering.Need need() {
    return new ProductLowering.Need(
        source.map(Source::instruction).orElse(value), source.isPresent());
  }

  /** Emits any copy. As the right factor, its rows are the contracted dimensions. */
  Stored store(Scope scope, Instruction dot, boolean isRight) {
    if (layout.isPacked()) {
      return pack(scope, dot);
    }
    MatrixView oriented = isRight ? matrices.transposed() : matrices;
    if (source.isPresent()) {
      View view = source.get().view();
      return new Stored(
          scope.device(source.get().instruction()), isRight ? view.transposed() : view);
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
        copy, oriented.view(MatrixView.address(matrices.sizes(), order)).orElseThrow());
  }

  private Stored pack(Scope scope, Instruction dot) {
    long depth = matrices.columnCount();
    List<Long> batchStrides = new ArrayList<>();
    long count = 1;
    for (long size : sizes(matrices.batch()).reversed()) {
      batchStrides.addFirst(count * layout.packedElements(depth, free()));
      count *= size;
    }
    TaskBuffer panels =
        Panels.pack(
            scope,
            dot,
            layout,
            List.of(count, depth, free()),
            (kernel, matrix, row, column) -> {
              List<Index> at = new ArrayList<>(matrix.unflatten(sizes(matrices.batch())));
              at.addAll(column.unflatten(sizes(matrices.rows())));
              at.addAll(row.unflatten(sizes(matrices.columns())));
              return kernel.read(value, inOwnOrder(matrices.order(), at));
            });
    return new Stored(
        panels, new View(0, batchStrides, new Gemm.Strides(layout.panelColumns(), 1)));
  }

  private List<Long> sizes(List<Integer> dimensions) {
    return dimensions.stream().map(matrices.sizes()::get).toList();
  }

  private static List<Index> inOwnOrder(List<Integer> order, List<Index> at) {
    return IntStream.range(0, at.size()).mapToObj(d -> at.get(order.indexOf(d))).toList();
  }

  /** Such a transpose may be absorbed, and then the dot behind it has no buffer. */
  private static boolean isDotResult(Instruction view) {
    return view.opcode() == Opcode.TRANSPOSE && view.operand(0).opcode() == Opcode.DOT;
  }
}
