package dev.millrace.compiler.lower;

import dev.millrace.compiler.kernel.Convolution;
import dev.millrace.compiler.kernel.Gemm;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.lower.MatrixView.View;
import dev.millrace.compiler.plan.Target;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.ConvolutionDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;

/**
 * Dots and convolutions as {@link Gemm} and {@link Convolution}. Transposes, slices and reshapes
 * around a dot become strides where they can; an operand is copied only where they cannot.
 */
final class Products {
  /** With fewer features in a group than this, a convolution is mostly elementwise work. */
  private static final int MIN_GROUP_FEATURES = 8;

  /** Matrices this small fill no vector, however many of them there are. */
  private static final int MAX_TINY_WORK = 64;

  private static final Set<Opcode> VIEWS =
      Set.of(Opcode.TRANSPOSE, Opcode.RESHAPE, Opcode.SLICE, Opcode.BROADCAST);

  private record Source(Instruction instruction, View view) {}

  private record Input(TaskBuffer buffer, View view) {}

  private Products() {}

  static boolean suitsLibrary(Instruction product, Target target) {
    double work = (double) product.arrayShape().elementCount() * (double) Folds.length(product);
    if (work == 0
        || work < (double) target.leastGemmWork()
        || ProductTypes.input(product, target).isEmpty()) {
      return false;
    }
    if (product.attributes() instanceof Attributes.Convolution convolution) {
      long features = product.arrayShape().dimensions().getLast() / convolution.featureGroups();
      return isCanonical(convolution)
          && product.operand(0).arrayShape().elementCount() > 0
          && (convolution.featureGroups() == 1 || features >= MIN_GROUP_FEATURES);
    }
    MatrixView left = matrices(product, 0);
    MatrixView right = matrices(product, 1).transposed();
    return Folds.length(product) > 1
        && (double) left.rowCount() * (double) right.rowCount() * (double) Folds.length(product)
            > MAX_TINY_WORK
        && !isRowReduction(left, right)
        && !isRowReduction(right, left);
  }

  /** A matrix times a vector along the matrix's rows is a plain reduction, and fuses as one. */
  private static boolean isRowReduction(MatrixView matrix, MatrixView vector) {
    return vector.rowCount() == 1
        && (matrix.rowCount() == 1 || matrix.columns().contains(matrix.sizes().size() - 1));
  }

  /** What must be in memory for one side to be read where it lies; nothing if it needs a copy. */
  static Optional<Instruction> storedSource(Instruction product, int side, Target target) {
    if (product.opcode() == Opcode.DOT) {
      return source(product, side, target).map(Source::instruction);
    }
    boolean reversed =
        side == 1
            && product.attributes(Attributes.Convolution.class).window().stream()
                .anyMatch(WindowDimension::reversed);
    return Optional.of(product.operand(side))
        .filter(operand -> !reversed && operand.arrayShape().type() == inputType(product, target));
  }

  /** A dot's only user, if that is a transpose whose layout the dot can write at once. */
  static Optional<Instruction> absorbedTranspose(Instruction product, List<Instruction> users) {
    if (product.opcode() != Opcode.DOT
        || users.size() != 1
        || users.getFirst().opcode() != Opcode.TRANSPOSE) {
      return Optional.empty();
    }
    return result(product)
        .view(resultAddress(product, users.getFirst()))
        .map(_ -> users.getFirst());
  }

  /** Emits the kernels, and defines the product or the transpose that it absorbs. */
  static void lower(Scope scope, Instruction product, Target target) {
    Instruction written = absorbedTranspose(product, scope.fusion().users(product)).orElse(product);
    ElementType input = inputType(product, target);
    ElementType wanted = product.arrayShape().type();
    TaskBuffer output =
        TaskBuffer.onDevice(
            written
                .arrayShape()
                .withType(wanted == input ? input : Accumulator.Plain.widen(input)));
    scope.emit(
        product.opcode() == Opcode.DOT
            ? gemm(scope, product, written, output, target)
            : convolution(scope, product, output, target));
    ArrayShape shape = output.shape();
    scope.define(
        written,
        List.of(
            shape.type() == wanted
                ? output
                : scope.map(
                    product,
                    written.arrayShape(),
                    (kernel, at) -> kernel.load(output, shape, at))));
  }

  private static Task.Kernel gemm(
      Scope scope, Instruction dot, Instruction written, TaskBuffer output, Target target) {
    MatrixView result = result(dot);
    Index address = resultAddress(dot, written);
    Input a = input(scope, dot, 0, target);
    Input b = input(scope, dot, 1, target);
    View c = result.view(address).orElseThrow();
    if (c.strides().column() != 1 || (result.columnCount() == 1 && c.strides().row() == 1)) {
      // The result runs down its columns, so compute its transpose from the transposed operands.
      Input left = a;
      a = transposed(b);
      b = transposed(left);
      result = result.transposed();
      c = result.view(address).orElseThrow();
    }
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
    ElementType type = inputType(dot, target);
    Gemm gemm =
        new Gemm(
            type,
            output.shape().type(),
            List.copyOf(batches),
            result.rowCount(),
            result.columnCount(),
            Folds.length(dot),
            a.view().strides(),
            b.view().strides(),
            c.strides(),
            dot.attributes(Attributes.Dot.class).precision());
    Map<Integer, Long> offsets =
        Map.of(0, a.view().offset() * type.bytes(), 1, b.view().offset() * type.bytes());
    return new Task.Kernel(
        gemm,
        List.of(a.buffer(), b.buffer(), output),
        offsets,
        List.of(output),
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

  private static Input transposed(Input input) {
    View view = input.view();
    return new Input(
        input.buffer(),
        new View(
            view.offset(),
            view.batchStrides(),
            new Gemm.Strides(view.strides().column(), view.strides().row())));
  }

  private static Input input(Scope scope, Instruction dot, int side, Target target) {
    Optional<Source> source = source(dot, side, target);
    if (source.isPresent()) {
      return new Input(scope.device(source.get().instruction()), source.get().view());
    }
    MatrixView matrices = matrices(dot, side);
    List<Integer> order = matrices.order();
    ArrayShape shape =
        ArrayShape.of(inputType(dot, target), order.stream().map(matrices.sizes()::get).toList());
    TaskBuffer copy =
        scope.map(
            dot,
            shape,
            (kernel, at) ->
                kernel.read(
                    dot.operand(side),
                    IntStream.range(0, at.size())
                        .mapToObj(d -> at.get(order.indexOf(d)))
                        .toList()));
    return new Input(copy, matrices.view(permutedAddress(matrices.sizes(), order)).orElseThrow());
  }

  /** The furthest instruction behind an operand whose buffer holds its matrices in a usable way. */
  private static Optional<Source> source(Instruction dot, int side, Target target) {
    Instruction current = dot.operand(side);
    if (current.arrayShape().type() != inputType(dot, target)) {
      return Optional.empty();
    }
    MatrixView matrices = matrices(dot, side);
    List<Index> at = Index.axes(matrices.sizes());
    Optional<Source> best = Optional.empty();
    for (int depth = 0; depth < 8; depth++) {
      Optional<View> view = matrices.view(Index.flatten(at, current.arrayShape().dimensions()));
      if (view.isPresent()) {
        best = Optional.of(new Source(current, view.get()));
      }
      if (!VIEWS.contains(current.opcode()) || isDotResult(current)) {
        break;
      }
      at = FusedElements.operandIndex(current, at);
      current = current.operand(0);
    }
    return best;
  }

  /** Such a transpose may be absorbed, and then the dot behind it has no buffer. */
  private static boolean isDotResult(Instruction view) {
    return view.opcode() == Opcode.TRANSPOSE && view.operand(0).opcode() == Opcode.DOT;
  }

  private static MatrixView matrices(Instruction product, int side) {
    Attributes.Dot dot = product.attributes(Attributes.Dot.class);
    List<Long> sizes = product.operand(side).arrayShape().dimensions();
    return side == 0
        ? new MatrixView(
            sizes,
            dot.lhsBatch(),
            MatrixView.others(sizes.size(), dot.lhsBatch(), dot.lhsContracting()),
            dot.lhsContracting())
        : new MatrixView(
            sizes,
            dot.rhsBatch(),
            dot.rhsContracting(),
            MatrixView.others(sizes.size(), dot.rhsBatch(), dot.rhsContracting()));
  }

  private static MatrixView result(Instruction dot) {
    MatrixView left = matrices(dot, 0);
    List<Integer> all = IntStream.range(0, dot.arrayShape().rank()).boxed().toList();
    int firstRow = left.batch().size();
    int firstColumn = firstRow + left.rows().size();
    return new MatrixView(
        dot.arrayShape().dimensions(),
        all.subList(0, firstRow),
        all.subList(firstRow, firstColumn),
        all.subList(firstColumn, all.size()));
  }

  private static Index resultAddress(Instruction dot, Instruction written) {
    List<Integer> order =
        written.equals(dot)
            ? result(dot).order()
            : written.attributes(Attributes.Dimensions.class).dimensions();
    return permutedAddress(dot.arrayShape().dimensions(), order);
  }

  private static Index permutedAddress(List<Long> sizes, List<Integer> order) {
    return Index.flatten(
        order.stream().map(Index.axes(sizes)::get).toList(),
        order.stream().map(sizes::get).toList());
  }

  private static Task.Kernel convolution(
      Scope scope, Instruction product, TaskBuffer output, Target target) {
    Attributes.Convolution attributes = product.attributes(Attributes.Convolution.class);
    ElementType type = inputType(product, target);
    List<TaskBuffer> operands = new ArrayList<>();
    for (int side = 0; side < 2; side++) {
      Instruction operand = product.operand(side);
      List<WindowDimension> flips = side == 1 ? attributes.window() : List.of();
      operands.add(
          storedSource(product, side, target)
              .map(scope::device)
              .orElseGet(
                  () ->
                      scope.map(
                          product,
                          operand.arrayShape().withType(type),
                          (kernel, at) -> kernel.read(operand, reversed(at, flips)))));
    }
    operands.add(output);
    List<Long> sizes = product.operand(0).arrayShape().dimensions();
    List<WindowDimension> window =
        attributes.window().stream()
            .map(
                w ->
                    new WindowDimension(
                        w.size(),
                        w.stride(),
                        w.padLow(),
                        w.padHigh(),
                        w.baseDilation(),
                        w.windowDilation(),
                        false))
            .toList();
    Convolution convolution =
        new Convolution(
            type,
            output.shape().type(),
            sizes.getFirst(),
            List.copyOf(sizes.subList(1, sizes.size() - 1)),
            sizes.getLast(),
            output.shape().dimensions().getLast(),
            attributes.featureGroups(),
            window,
            attributes.precision());
    return Task.Kernel.of(convolution, operands, List.of(output), List.of(product));
  }

  private static List<Index> reversed(List<Index> at, List<WindowDimension> window) {
    List<Index> reversed = new ArrayList<>(at);
    for (int d = 0; d < window.size(); d++) {
      if (window.get(d).reversed()) {
        reversed.set(d, at.get(d).times(-1).plus(window.get(d).size() - 1));
      }
    }
    return reversed;
  }

  private static boolean isCanonical(Attributes.Convolution convolution) {
    int rank = convolution.window().size();
    List<Integer> image = IntStream.rangeClosed(1, rank).boxed().toList();
    List<Integer> taps = IntStream.range(0, rank).boxed().toList();
    return convolution.batchGroups() == 1
        && convolution
            .dimensions()
            .equals(
                new ConvolutionDimensions(
                    0, rank + 1, image, rank, rank + 1, taps, 0, rank + 1, image));
  }

  private static ElementType inputType(Instruction product, Target target) {
    return ProductTypes.input(product, target).orElseThrow();
  }
}
