package dev.millrace.compiler.lower;

import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.compiler.scalar.Element;
import dev.millrace.compiler.scalar.Expression;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Instruction;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.List;

/** A factor of bytes, copied so that each word holds four steps of the depth. */
record ByteFactor(DotFactor factor, RightFactor layout) implements Factor {
  private static final int BYTES = Integer.BYTES;

  /** The type of the words of a factor of bytes. */
  static ElementType wordOf(DotFactor factor) {
    return factor.value().arrayShape().type().isSigned() ? ElementType.S32 : ElementType.U32;
  }

  @Override
  public List<ProductLowering.Need> needs() {
    return List.of(new ProductLowering.Need(factor.value(), false));
  }

  @Override
  public Stored store(Scope scope, Instruction dot, boolean isRight) {
    long words = Math.ceilDiv(factor.depth(), BYTES);
    if (isRight) {
      List<Long> sizes = List.of(factor.batchCount(), words, factor.free());
      TaskBuffer panels = Panels.pack(scope, dot, layout, sizes, List.of(this::word));
      long matrix = layout.packedElements(words, factor.free());
      return new Stored(panels, factor.denseView(matrix, layout.panelColumns()), words);
    }
    ArrayShape shape =
        ArrayShape.of(
            factor.value().arrayShape().type(), factor.batchCount(), factor.free(), words * BYTES);
    TaskBuffer rows =
        scope.map(dot, shape, (kernel, at) -> padded(kernel, at.get(0), at.get(2), at.get(1)));
    return new Stored(rows, factor.denseView(factor.free() * words, words), words);
  }

  private Element word(KernelBuilder kernel, Index matrix, Index row, Index column) {
    Expression word = new Expression(kernel.body(), kernel.elements().zero(layout.type()).value());
    for (int i = 0; i < BYTES; i++) {
      Element step = padded(kernel, matrix, row.times(BYTES).plus(i), column);
      word =
          word.or(new Expression(kernel.body(), step.value()).and(0xFF).shiftLeft(i * Byte.SIZE));
    }
    return Element.of(layout.type(), word.value());
  }

  private Element padded(KernelBuilder kernel, Index matrix, Index step, Index free) {
    Element value = kernel.read(factor.value(), factor.coordinates(matrix, step, free));
    return kernel
        .elements()
        .select(
            kernel.body().add(new Node.InRange(step, factor.depth())),
            value,
            kernel.elements().zero(value.type()));
  }
}
