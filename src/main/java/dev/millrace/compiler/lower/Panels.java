package dev.millrace.compiler.lower;

import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.compiler.plan.Target;
import dev.millrace.compiler.scalar.Element;
import dev.millrace.compiler.scalar.Elements;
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

  /** The packed layout of a matrix of some type, if the target has one. */
  Optional<RightFactor> layout(ElementType type, ElementType input, long columns) {
    Target.Tiles tiles = target.tiles().orElse(null);
    if (tiles == null || input.bits() != Float.SIZE || columns < tiles.lanes()) {
      return Optional.empty();
    }
    long vectors = Math.ceilDiv(columns, tiles.lanes());
    long across =
        type.bits() < Byte.SIZE
            ? tiles.panelVectors()
            : Math.ceilDiv(vectors, Math.ceilDiv(vectors, tiles.panelVectors()));
    return Optional.of(RightFactor.packed(type, (int) across * tiles.lanes()));
  }

  /** Whether a value would be packed only once, and take little more memory in so many bytes. */
  boolean pays(Instruction value, long bytes) {
    long footprint = fixed.footprint(value);
    return fixed.span(value) != FixedValues.Span.MOMENT
        && (bytes <= SMALL_BYTES || (bytes <= footprint + footprint / 5 && !isReadAsItIs(value)));
  }

  /** Whether a run needs the unpacked array too, as it does an embedding that is tied. */
  boolean isReadAsItIs(Instruction factor) {
    for (Instruction value = factor; ; value = value.operand(0)) {
      for (Instruction user : users.apply(value)) {
        boolean passesOn =
            switch (user.opcode()) {
              case DOT, CONVOLUTION, TUPLE -> true;
              case DYNAMIC_SLICE -> PackedFactor.isLayer(user) && user.arrayShape().rank() > 2;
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

  /**
   * Emits the loop that packs matrices of {@code [count, depth, columns]}.
   *
   * @param sources the elements, and then any scales and zero points
   */
  static TaskBuffer pack(
      Scope scope,
      Instruction product,
      RightFactor layout,
      List<Long> sizes,
      List<Matrices> sources) {
    int width = layout.panelColumns();
    long groupRows = layout.isScaled() ? layout.groupRows() : sizes.get(1);
    boolean asBytes = layout.hasNibbles() || layout.isScaled();
    ArrayShape shape =
        ArrayShape.of(
            asBytes ? ElementType.U8 : layout.type(),
            sizes.get(0),
            layout.panels(sizes.get(2)),
            sizes.get(1) / groupRows,
            layout.headerRows() + groupRows,
            asBytes ? layout.bytes(width) : width);
    return scope.map(
        product,
        shape,
        (kernel, at) -> {
          Group group =
              new Group(
                  kernel,
                  layout,
                  sizes.get(2),
                  at.get(0),
                  at.get(2).times(groupRows),
                  at.get(1).times(width));
          Index row = at.get(3).plus(-layout.headerRows());
          if (!asBytes) {
            return group.element(sources.getFirst(), row, at.get(4), layout.type());
          }
          Expression value = group.weightByte(sources.getFirst(), row, at.get(4));
          for (int i = 1; i < sources.size(); i++) {
            long rows = layout.headerRows() / (sources.size() - 1L);
            Index inHeader = at.get(3).plus(-(i - 1) * rows);
            Expression isHere =
                new Expression(kernel.body(), kernel.body().add(new Node.InRange(inHeader, rows)));
            value =
                isHere.select(
                    group.headerByte(
                        sources.get(i), inHeader.times(layout.bytes(width)).plus(at.get(4))),
                    value);
          }
          return Element.of(ElementType.U8, value.and(0xFF).value());
        });
  }

  /** The rows of one panel that have the same scales; all of them if there are none. */
  private record Group(
      KernelBuilder kernel,
      RightFactor layout,
      long columns,
      Index matrix,
      Index firstRow,
      Index firstColumn) {
    Element element(Matrices source, Index row, Index place, ElementType type) {
      Index column = firstColumn.plus(place);
      Elements elements = kernel.elements();
      return elements.select(
          kernel.body().add(new Node.InRange(column, columns)),
          elements.convert(source.at(kernel, matrix, firstRow.plus(row), column), type),
          elements.zero(type));
    }

    Expression weightByte(Matrices source, Index row, Index place) {
      Expression first = value(element(source, row, place, layout.type()));
      if (!layout.hasNibbles()) {
        return first;
      }
      Index second = place.plus(layout.panelColumns() / 2);
      return first.and(0xF).or(value(element(source, row, second, layout.type())).shiftLeft(4));
    }

    /** The low bits are one byte of a row of f32 values. */
    Expression headerByte(Matrices source, Index place) {
      Index shift = place.remainder(Float.BYTES).times(Byte.SIZE);
      Expression count =
          new Expression(
              kernel.body(), kernel.body().add(new Node.IndexValue(ValueType.I32, shift)));
      return value(element(source, Index.ZERO, place.quotient(Float.BYTES), ElementType.F32))
          .bits()
          .apply(Op.SHIFT_RIGHT_UNSIGNED, count);
    }

    private Expression value(Element element) {
      return new Expression(kernel.body(), element.value());
    }
  }
}
