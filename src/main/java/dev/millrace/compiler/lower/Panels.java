package dev.millrace.compiler.lower;

import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.compiler.plan.Target;
import dev.millrace.compiler.scalar.Element;
import dev.millrace.compiler.scalar.Expression;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;

/** Decides which right factors are packed, and emits the loops that pack them. */
record Panels(Target target, FixedValues fixed, Function<Instruction, List<Instruction>> users) {
  /** A second copy of no more than this is not worth avoiding. */
  private static final long SMALL_BYTES = 256 << 10;

  /** Gives the elements of a batch of matrices. */
  @FunctionalInterface
  interface Matrices {
    Element at(KernelBuilder kernel, Index matrix, Index row, Index column);
  }

  /** The packed layout of a factor, if it is packed once and takes little more memory that way. */
  Optional<RightFactor> layout(Instruction factor, ElementType input, long columns) {
    Target.Tiles tiles = target.tiles().orElse(null);
    if (tiles == null
        || input != ElementType.F32
        || columns < tiles.lanes()
        || fixed.span(factor) == FixedValues.Span.MOMENT) {
      return Optional.empty();
    }
    ElementType type = ProductTypes.narrowest(factor);
    long vectors = Math.ceilDiv(columns, tiles.lanes());
    long across =
        type.bits() < Byte.SIZE
            ? tiles.panelVectors()
            : Math.ceilDiv(vectors, Math.ceilDiv(vectors, tiles.panelVectors()));
    RightFactor layout = new RightFactor(type, (int) across * tiles.lanes());
    long bytes =
        layout.bytes(layout.packedElements(factor.arrayShape().elementCount() / columns, columns));
    long footprint = fixed.footprint(factor);
    return bytes <= SMALL_BYTES || (bytes <= footprint + footprint / 5 && !isReadAsItIs(factor))
        ? Optional.of(layout)
        : Optional.empty();
  }

  /** Whether a run needs the unpacked array too, as it does an embedding that is tied. */
  private boolean isReadAsItIs(Instruction factor) {
    for (Instruction value = factor; ; value = value.operand(0)) {
      for (Instruction user : users.apply(value)) {
        boolean passesOn =
            switch (user.opcode()) {
              case DOT, CONVOLUTION, TUPLE -> true;
              default -> fixed.span(user) != FixedValues.Span.MOMENT;
            };
        if (!passesOn) {
          return true;
        }
      }
      if (value.opcode() != Opcode.CONVERT && !ProductTypes.VIEWS.contains(value.opcode())) {
        return false;
      }
    }
  }

  /** Emits the loop that packs matrices of {@code [count, depth, columns]}. */
  static TaskBuffer pack(
      Scope scope, Instruction product, RightFactor layout, List<Long> sizes, Matrices source) {
    long columns = sizes.get(2);
    int width = layout.panelColumns();
    ArrayShape shape =
        ArrayShape.of(
            layout.hasNibbles() ? ElementType.U8 : layout.type(),
            sizes.get(0),
            layout.panels(columns),
            sizes.get(1),
            layout.hasNibbles() ? width / 2 : width);
    Matrices padded =
        (kernel, matrix, row, column) ->
            kernel
                .elements()
                .select(
                    kernel.body().add(new Node.InRange(column, columns)),
                    kernel
                        .elements()
                        .convert(source.at(kernel, matrix, row, column), layout.type()),
                    kernel.elements().zero(layout.type()));
    return scope.map(
        product,
        shape,
        (kernel, at) -> {
          Index column = at.get(1).times(width).plus(at.get(3));
          Element first = padded.at(kernel, at.get(0), at.get(2), column);
          if (!layout.hasNibbles()) {
            return first;
          }
          Element second = padded.at(kernel, at.get(0), at.get(2), column.plus(width / 2));
          Expression low = new Expression(kernel.body(), first.value()).and(0xF);
          Expression high = new Expression(kernel.body(), second.value()).and(0xF).shiftLeft(4);
          return Element.of(ElementType.U8, low.or(high).value());
        });
  }
}
