package dev.millrace.compiler.lower;

import dev.millrace.compiler.kernel.Gemm;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.compiler.lower.MatrixView.View;
import dev.millrace.compiler.plan.Target;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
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
    Instruction dot, Instruction defined, Factor left, Factor right, MatrixView result)
    implements ProductLowering {

  /** Matrices this small fill no vector, however many of them there are. */
  private static final int MAX_TINY_WORK = 64;

  /** Up to here, reading a narrow matrix for each row beats making a wide copy of it. */
  private static final int MAX_ROWS_OF_A_LOOP = 4;

  /** Smaller matrices stay in cache in any layout. */
  private static final long MIN_PACKED_BYTES = 32 << 10;

  /** Weights on the left are packed if that is worth transposing the result for. */
  private static final long MIN_TURNED_BYTES = 256 << 10;

  /** With fewer rows, bytes that are not weights do not repay being packed for each run. */
  private static final int MIN_ROWS_FOR_BYTES = 8;

  /** Keeps every stride within what machine code takes, since no other multiplies bytes. */
  private static final long MAX_BYTES_SIDE = 1 << 22;

  /** Below this, copying half of a symmetric result takes as long as computing it. */
  private static final int MIN_SYMMETRIC_SIDE = 192;

  /** The input type is absent if no float can stand for the factors. */
  static Optional<ProductLowering> of(Instruction dot, Optional<ElementType> input, Panels panels) {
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
    Sides sides = new Sides(dot, defined, first, second, result, panels);
    Sides usual = turned ? sides.turned() : sides;
    boolean mayTurn =
        panels.fixed().span(usual.a().value()) == FixedValues.Span.ALL_RUNS
            && panels.fixed().span(usual.b().value()) != FixedValues.Span.ALL_RUNS
            && usual.a().value().arrayShape().byteSize() >= MIN_TURNED_BYTES;
    Sides weightsRight = mayTurn ? usual.turned() : usual;
    return weightsRight
        .ofBytes()
        .or(() -> input.flatMap(weightsRight::packed))
        .or(() -> input.flatMap(usual::unpacked));
  }

  /** The factors as the kernel's A and B. */
  private record Sides(
      Instruction dot,
      Instruction defined,
      DotFactor a,
      DotFactor b,
      MatrixView result,
      Panels panels) {
    Sides turned() {
      return new Sides(dot, defined, b, a, result.transposed(), panels);
    }

    ProductLowering with(Factor left, Factor right) {
      return new DotLowering(dot, defined, left, right, result);
    }

    Optional<ProductLowering> ofBytes() {
      boolean suits =
          ByteSigns.areMixed(dot)
              && panels.target().tiles().filter(Target.Tiles::multipliesBytes).isPresent()
              && (a.free() >= MIN_ROWS_FOR_BYTES
                  || panels.fixed().span(b.value()) != FixedValues.Span.MOMENT)
              && Math.max(a.depth(), a.batchCount() * b.free()) < MAX_BYTES_SIDE;
      return panels
          .layout(ByteFactor.wordOf(b), ElementType.S32, b.free())
          .filter(_ -> suits)
          .map(
              layout ->
                  with(
                      new ByteFactor(a, RightFactor.plain(ByteFactor.wordOf(a))),
                      new ByteFactor(b, layout)));
    }

    Optional<ProductLowering> packed(ElementType input) {
      // A loop's matrix that meets one vector, as a solver's does, streams as well where it lies.
      if (b.value().arrayShape().byteSize() < MIN_PACKED_BYTES
          || (a.free() == 1 && panels.fixed().span(b.value()) == FixedValues.Span.LOOP)) {
        return Optional.empty();
      }
      return PackedFactor.of(b, input, panels).map(right -> with(a.in(input), right));
    }

    Optional<ProductLowering> unpacked(ElementType input) {
      if (isRowReduction(a, b) || isRowReduction(b, a)) {
        return Optional.empty();
      }
      DotFactor right = b.in(input);
      if (b.isConverted() || b.value().arrayShape().type() != input) {
        Optional<DotFactor> narrow =
            b.narrow().filter(_ -> input == ElementType.F32 && panels.target().tiles().isPresent());
        if (narrow.isEmpty()
            && a.free()
                <= (b.isConverted() && panels.target().tiles().isEmpty()
                    ? MAX_ROWS_OF_A_LOOP
                    : 1)) {
          return Optional.empty();
        }
        right = narrow.orElse(right);
      }
      return Optional.of(with(a.in(input), right));
    }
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
    return Axes.join(left.needs(), right.needs());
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
            wanted == input || input.isInteger() ? wanted : Accumulator.Plain.widen(input),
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
    Factor.Stored a = left.store(scope, dot, false);
    Factor.Stored b = right.store(scope, dot, true);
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
            a.depth(),
            a.view().strides(),
            b.view().strides(),
            c.strides(),
            dot.attributes(Attributes.Dot.class).precision(),
            b.layer().map(Factor.Layer::stride).orElse(0L),
            a.buffer().equals(b.buffer())
                && a.view().equals(b.view().transposed())
                && layout.equals(left.layout())
                && result.rowCount() == result.columnCount()
                && Math.min(result.rowCount(), a.depth()) >= MIN_SYMMETRIC_SIDE);
    List<TaskBuffer> operands = new ArrayList<>(List.of(a.buffer(), b.buffer(), sums));
    b.layer().ifPresent(layer -> operands.add(layer.number()));
    Map<Integer, Long> offsets =
        Map.of(0, left.layout().bytes(a.view().offset()), 1, layout.bytes(b.view().offset()));
    return new Task.Kernel(
        gemm, List.copyOf(operands), offsets, List.of(sums), Map.of(), List.of(dot));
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
