package dev.millrace.compiler.lower;

import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.compiler.scalar.Element;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.Dequantization;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * A right factor that is packed ahead of its product: weights as they are, quantized weights with
 * their scales, or the whole of a stack from which a loop takes one layer at a time.
 *
 * @param origin what the factor is a view or an exact conversion of
 * @param weights what has the values: the origin, its quantized integers, or its stack
 */
record PackedFactor(DotFactor factor, RightFactor layout, Instruction origin, Instruction weights)
    implements Factor {
  /** With fewer rows to each scale, the scales take as much memory as the integers save. */
  private static final int MIN_GROUP_ROWS = 16;

  static Optional<PackedFactor> of(DotFactor factor, ElementType input, Panels panels) {
    Instruction value = factor.value();
    Instruction origin = ProductTypes.origin(value);
    Optional<RightFactor> plain =
        panels.layout(ProductTypes.narrowest(value), input, factor.free());
    if (plain.isEmpty()) {
      return Optional.empty();
    }
    Optional<PackedFactor> scaled =
        Dequantization.of(origin).flatMap(it -> scaled(factor, origin, it, panels));
    if (scaled.isPresent()) {
      return scaled.filter(
          it -> panels.pays(origin, it.bytes(1)) && !panels.isReadAsItIs(it.weights));
    }
    if (isLayer(origin) && panels.fixed().span(origin) == FixedValues.Span.MOMENT) {
      Instruction stack = origin.operand(0);
      PackedFactor stacked = new PackedFactor(factor, plain.get(), origin, stack);
      return Optional.of(stacked)
          .filter(_ -> panels.fixed().span(stack) == FixedValues.Span.ALL_RUNS)
          .filter(it -> panels.pays(stack, it.bytes(it.layers())));
    }
    return Optional.of(new PackedFactor(factor, plain.get(), origin, origin))
        .filter(it -> panels.pays(value, it.bytes(1)));
  }

  /** With the largest groups of rows over which the scales and zero points do not change. */
  private static Optional<PackedFactor> scaled(
      DotFactor factor, Instruction origin, Dequantization form, Panels panels) {
    RightFactor integers =
        panels
            .layout(form.values().arrayShape().type(), ElementType.F32, factor.free())
            .orElseThrow();
    return IntStream.iterate(
            RightFactor.MAX_GROUP_ROWS, rows -> rows >= MIN_GROUP_ROWS, rows -> rows - 1)
        .filter(rows -> factor.depth() % rows == 0)
        .mapToObj(
            rows ->
                new PackedFactor(
                    factor, integers.scaled(rows, form.zero().isPresent()), origin, form.values()))
        .filter(it -> form.parameters().stream().allMatch(it::isSameWithinGroups))
        .findFirst();
  }

  /** Whether this takes one whole element along the first dimension of an array. */
  static boolean isLayer(Instruction slice) {
    if (slice.opcode() != Opcode.DYNAMIC_SLICE) {
      return false;
    }
    List<Long> sizes = slice.arrayShape().dimensions();
    List<Long> whole = slice.operand(0).arrayShape().dimensions();
    return sizes.size() > 1
        && sizes.getFirst() == 1
        && whole.getFirst() <= Integer.MAX_VALUE
        && sizes.subList(1, sizes.size()).equals(whole.subList(1, whole.size()));
  }

  @Override
  public List<ProductLowering.Need> needs() {
    Stream<Instruction> read =
        isStacked()
            ? origin.operands().stream()
            : Stream.concat(Stream.of(weights), parameters().stream());
    return read.map(it -> new ProductLowering.Need(it, false)).toList();
  }

  @Override
  public Stored store(Scope scope, Instruction dot, boolean isRight) {
    long count = factor.batchCount();
    long matrix = layout.packedElements(factor.depth(), factor.free());
    List<Panels.Matrices> sources = new ArrayList<>();
    for (Instruction source : Stream.concat(Stream.of(weights), parameters().stream()).toList()) {
      sources.add(
          (kernel, number, row, column) -> {
            List<Index> at = new ArrayList<>(inOrigin(number.remainder(count), row, column));
            if (isStacked()) {
              at.set(0, number.quotient(count));
            }
            return kernel.read(source, at);
          });
    }
    TaskBuffer panels =
        Panels.pack(
            scope, dot, layout, List.of(layers() * count, factor.depth(), factor.free()), sources);
    return new Stored(
        panels,
        factor.denseView(matrix, layout.panelColumns()),
        factor.depth(),
        isStacked()
            ? Optional.of(new Layer(layerNumber(scope), count * matrix))
            : Optional.empty());
  }

  private TaskBuffer layerNumber(Scope scope) {
    return scope.map(
        origin,
        ArrayShape.of(ElementType.S32),
        (kernel, _) -> {
          ArrayShape slice = origin.arrayShape();
          List<Index> corner = Collections.nCopies(slice.rank(), Index.ZERO);
          Index layer = StartIndices.offset(kernel, origin, 1, slice, corner).getFirst();
          return Element.of(
              ElementType.S32, kernel.body().add(new Node.IndexValue(ValueType.I32, layer)));
        });
  }

  private boolean isStacked() {
    return !layout.isScaled() && !weights.equals(origin);
  }

  private long layers() {
    return isStacked() ? weights.arrayShape().dimension(0) : 1;
  }

  private List<Instruction> parameters() {
    return layout.isScaled() ? Dequantization.of(origin).orElseThrow().parameters() : List.of();
  }

  private long bytes(long layers) {
    return layout.bytes(
        layers * factor.batchCount() * layout.packedElements(factor.depth(), factor.free()));
  }

  private boolean isSameWithinGroups(Instruction parameter) {
    long rows = layout.groupRows();
    List<Index> axes =
        Index.axes(List.of(rows, factor.depth() / rows, factor.batchCount(), factor.free()));
    List<Index> at = inOrigin(axes.get(2), axes.get(1).times(rows).plus(axes.get(0)), axes.get(3));
    for (Instruction view = parameter;
        ProductTypes.VIEWS.contains(view.opcode());
        view = view.operand(0)) {
      at = FusedElements.operandIndex(view, at);
    }
    List<Index.Atom> atoms = new ArrayList<>();
    at.forEach(index -> index.forEachAtom(atoms::add));
    return !atoms.contains(new Index.Axis(0, rows));
  }

  private List<Index> inOrigin(Index matrix, Index row, Index column) {
    List<Index> at = factor.coordinates(matrix, row, column);
    for (Instruction value = factor.value(); !value.equals(origin); value = value.operand(0)) {
      at = value.opcode() == Opcode.CONVERT ? at : FusedElements.operandIndex(value, at);
    }
    return at;
  }
}
