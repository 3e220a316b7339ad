package dev.millrace.compiler.lower;

import dev.millrace.compiler.kernel.Gemm;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.compiler.lower.MatrixView.View;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * A dot as a {@link Gemm}. Transposes, slices and reshapes around it become strides where they can.
 * Where the result runs down its columns, or the weights are on the left, the kernel computes the
 * transpose of the result from the transposed operands.
 *
 * @param result the dot's result as the kernel's C
 */
record DotLowering(
    Instruction dot, Instruction defined, DotFactor left, DotFactor right, MatrixView result)
    implements ProductLowering {

  /** Matrices this small fill no vector, however many of them there are. */
  private static final int MAX_TINY_WORK = 64;

  /** Up to here, reading a narrow matrix for each row beats making a wide copy of it. */
  private static final int MAX_ROWS_OF_A_LOOP = 4;

  /** Smaller matrices stay in cache in any layout. */
  private static final long MIN_PACKED_BYTES = 32 << 10;

  /** Weights on the left are packed if that is worth transposing the result for. */
  private static final long MIN_TURNED_BYTES = 256 << 10;

  static Optional<ProductLowering> of(Instruction dot, ElementType input, Panels panels) {
    Attributes.Dot numbers = dot.attributes(Attributes.Dot.class);
    DotFactor first = DotFactor.of(dot.operand(0), numbers.lhsBatch(), numbers.lhsContracting());
    DotFactor second = DotFactor.of(dot.operand(1), numbers.rhsBatch(), numbers.rhsContracting());
    long depth = Folds.length(dot);
    if (depth == 1
        || (double) first.free() * (double) second.free() * (double) depth <= MAX_TINY_WORK) {
      return Optional.empty();
    }
    MatrixView result = result(dot, first.matrices());
    Instruction defined = absorbedTranspose(dot, result, panels.users().apply(dot));
    View c = result.view(address(dot, defined)).orElseThrow();
    boolean turned =
        c.strides().column() != 1 || (result.columnCount() == 1 && c.strides().row() == 1);
    DotFactor a = turned ? second : first;
    DotFactor b = turned ? first : second;
    result = turned ? result.transposed() : result;
    Optional<DotFactor> packed = packed(b, a, input, panels, MIN_PACKED_BYTES);
    if (packed.isPresent()) {
      return Optional.of(new DotLowering(dot, defined, a.in(input), packed.get(), result));
    }
    if (panels.fixed().span(a.value()) == FixedValues.Span.ALL_RUNS) {
      packed = packed(a, b, input, panels, MIN_TURNED_BYTES);
      if (packed.isPresent()) {
        return Optional.of(
            new DotLowering(dot, defined, b.in(input), packed.get(), result.transposed()));
      }
    }
    if (isRowReduction(a, b) || isRowReduction(b, a)) {
      return Optional.empty();
    }
    DotFactor right = b.in(input);
    if (b.isConverted() || b.value().arrayShape().type() != input) {
      Optional<DotFactor> narrow =
          b.narrow().filter(_ -> input == ElementType.F32 && panels.target().tiles().isPresent());
      if (narrow.isEmpty()
          && a.free()
              <= (b.isConverted() && panels.target().tiles().isEmpty() ? MAX_ROWS_OF_A_LOOP : 1)) {
        return Optional.empty();
      }
      right = narrow.orElse(right);
    }
    return Optional.of(new DotLowering(dot, defined, a.in(input), right, result));
  }

  private static Optional<DotFactor> packed(
      DotFactor factor, DotFactor other, ElementType input, Panels panels, long leastBytes) {
    // A loop's matrix that meets one vector, as a solver's does, streams as well where it lies.
    boolean pays =
        factor.value().arrayShape().byteSize() >= leastBytes
            && (other.free() > 1
                || panels.fixed().span(factor.value()) == FixedValues.Span.ALL_RUNS);
    return pays
        ? panels.layout(factor.value(), input, factor.free()).map(factor::packed)
        : Optional.empty();
  }

  /** A matrix times a vector along the matrix's rows is a plain reduction, and fuses as one. */
  private static boolean isRowReduction(DotFactor matrix, DotFactor vector) {
    MatrixView view = matrix.matrices();
    return vector.free() == 1
        && (matrix.free() == 1 || view.columns().contains(view.sizes().size() - 1));
  }

  private static Instruction absorbedTranspose(
      Instruction dot, MatrixView result, List<Instruction> users) {
    boolean absorbs =
        users.size() == 1
            && users.getFirst().opcode() == Opcode.TRANSPOSE
            && result.view(address(dot, users.getFirst())).isPresent();
    return absorbs ? users.getFirst() : dot;
  }

  @Override
  public List<Need> needs() {
    return List.of(left.need(), right.need());
  }

  @Override
  public void lower(Scope scope) {
    ElementType input = left.layout().type();
    ElementType wanted = dot.arrayShape().type();
    List<Integer> wantedOrder = order(dot, defined);
    boolean direct = result.view(address(dot, defined)).orElseThrow().strides().column() == 1;
    List<Integer> order = direct ? wantedOrder : result.order();
    ArrayShape shape =
        ArrayShape.of(
            wanted == input ? input : Accumulator.Plain.widen(input),
            order.stream().map(result.sizes()::get).toList());
    TaskBuffer sums = TaskBuffer.onDevice(shape);
    scope.emit(
        gemm(scope, sums, result.view(MatrixView.address(result.sizes(), order)).orElseThrow()));
    scope.define(
        defined,
        List.of(
            direct && shape.type() == wanted
                ? sums
                : scope.map(
                    dot,
                    defined.arrayShape(),
                    (kernel, at) ->
                        kernel.load(
                            sums,
                            shape,
                            order.stream().map(wantedOrder::indexOf).map(at::get).toList()))));
  }

  private Task.Kernel gemm(Scope scope, TaskBuffer sums, View c) {
    DotFactor.Stored a = left.store(scope, dot, false);
    DotFactor.Stored b = right.store(scope, dot, true);
    List<Gemm.Batch> batches = new ArrayList<>();
    for (int i = 0; i < result.batch().size(); i++) {
      addBatch(
          batches,
          new Gemm.Batch(
              result.sizes().get(i),
              a.view().batchStrides().get(i),
              b.view().batchStrides().get(i),
              c.batchStrides().get(i)));
    }
    RightFactor layout = right.layout();
    Gemm gemm =
        new Gemm(
            left.layout().type(),
            layout,
            sums.shape().type(),
            List.copyOf(batches),
            result.rowCount(),
            result.columnCount(),
            Folds.length(dot),
            a.view().strides(),
            b.view().strides(),
            c.strides(),
            dot.attributes(Attributes.Dot.class).precision());
    Map<Integer, Long> offsets =
        Map.of(0, left.layout().bytes(a.view().offset()), 1, layout.bytes(b.view().offset()));
    return new Task.Kernel(
        gemm,
        List.of(a.buffer(), b.buffer(), sums),
        offsets,
        List.of(sums),
        Map.of(),
        List.of(dot));
  }

  private static void addBatch(List<Gemm.Batch> batches, Gemm.Batch inner) {
    long size = inner.size();
    if (!batches.isEmpty()
        && batches
            .getLast()
            .equals(
                new Gemm.Batch(
                    batches.getLast().size(),
                    inner.aStride() * size,
                    inner.bStride() * size,
                    inner.cStride() * size))) {
      batches.add(
          new Gemm.Batch(
              batches.removeLast().size() * size,
              inner.aStride(),
              inner.bStride(),
              inner.cStride()));
    } else if (size > 1) {
      batches.add(inner);
    }
  }

  private static MatrixView result(Instruction dot, MatrixView left) {
    List<Integer> all = order(dot, dot);
    int firstRow = left.batch().size();
    int firstColumn = firstRow + left.rows().size();
    return new MatrixView(
        dot.arrayShape().dimensions(),
        all.subList(0, firstRow),
        all.subList(firstRow, firstColumn),
        all.subList(firstColumn, all.size()));
  }

  /** The order of the dot's dimensions in the instruction that it defines. */
  private static List<Integer> order(Instruction dot, Instruction defined) {
    return defined.equals(dot)
        ? IntStream.range(0, dot.arrayShape().rank()).boxed().toList()
        : defined.attributes(Attributes.Dimensions.class).dimensions();
  }

  private static Index address(Instruction dot, Instruction defined) {
    return MatrixView.address(dot.arrayShape().dimensions(), order(dot, defined));
  }
}
