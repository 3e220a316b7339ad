package dev.millrace.compiler.lower;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.compiler.scalar.Element;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;

/** Indices that come from a program's data. Each is clamped here before it becomes an address. */
final class StartIndices {
  /**
   * A position in the operand of a gather or scatter.
   *
   * @param fits whether the window lay inside the operand before it was clamped
   */
  record Window(List<Index> coordinates, NodeValue fits) {}

  private record Start(Index clamped, NodeValue fits) {}

  private StartIndices() {}

  /** Where element {@code at} of a dynamic slice lies, given the position of the first start. */
  static List<Index> offset(
      KernelBuilder kernel,
      Instruction instruction,
      int firstStart,
      ArrayShape slice,
      List<Index> at) {
    ArrayShape whole = instruction.operand(0).arrayShape();
    List<Index> coordinates = new ArrayList<>();
    for (int d = 0; d < whole.rank(); d++) {
      // The older spelling has all starts in one vector.
      Instruction first = instruction.operand(firstStart);
      Element start =
          first.arrayShape().rank() == 1
              ? kernel.read(first, List.of(Index.of(d)))
              : kernel.readScalar(instruction.operand(firstStart + d));
      coordinates.add(
          at.get(d).plus(clamp(kernel, start, whole.dimension(d) - slice.dimension(d)).clamped()));
    }
    return coordinates;
  }

  /** Where element {@code at} of a gather's result, or of a scatter's updates, lies. */
  static Window window(
      KernelBuilder kernel,
      IndexingDimensions dimensions,
      Instruction indices,
      ArrayShape operand,
      List<Long> windowSizes,
      List<Index> at) {
    List<Index> batch = new ArrayList<>();
    for (int d = 0; d < at.size(); d++) {
      if (!dimensions.window().contains(d)) {
        batch.add(at.get(d));
      }
    }
    boolean hasVector = dimensions.indexVector() < indices.arrayShape().rank();
    if (hasVector) {
      batch.add(dimensions.indexVector(), Index.ZERO);
    }
    List<Integer> spanned = dimensions.spanned(operand.rank());
    List<Index> coordinates = new ArrayList<>();
    NodeValue fits = kernel.body().bool(true);
    for (int d = 0; d < operand.rank(); d++) {
      Index coordinate =
          spanned.contains(d) ? at.get(dimensions.window().get(spanned.indexOf(d))) : Index.ZERO;
      if (dimensions.operandBatch().contains(d)) {
        coordinate = batch.get(dimensions.indicesBatch().get(dimensions.operandBatch().indexOf(d)));
      } else if (dimensions.indexed().contains(d)) {
        List<Index> component = new ArrayList<>(batch);
        if (hasVector) {
          component.set(dimensions.indexVector(), Index.of(dimensions.indexed().indexOf(d)));
        }
        Start start =
            clamp(
                kernel, kernel.read(indices, component), operand.dimension(d) - windowSizes.get(d));
        coordinate = coordinate.plus(start.clamped());
        fits = kernel.body().apply(Op.AND, fits, start.fits());
      }
      coordinates.add(coordinate);
    }
    return new Window(coordinates, fits);
  }

  private static Start clamp(KernelBuilder kernel, Element start, long last) {
    BodyBuilder body = kernel.body();
    boolean signed = start.type().isSigned();
    Element widened =
        last < Integer.MAX_VALUE
            ? start
            : kernel.elements().convert(start, signed ? ElementType.S64 : ElementType.U64);
    NodeValue value = widened.parts().getFirst();
    ValueType type = value.type();
    NodeValue highest = body.integer(type, last);
    NodeValue fits = body.apply(Op.LESS_UNSIGNED, value, body.integer(type, last + 1));
    NodeValue clamped =
        signed
            ? body.apply(Op.MINIMUM, body.apply(Op.MAXIMUM, value, body.integer(type, 0)), highest)
            : body.apply(Op.SELECT, fits, value, highest);
    return new Start(
        body.node(clamped) instanceof Node.Constant constant
            ? Index.of(constant.bits())
            : Index.of(new Index.Dynamic(clamped, 0, last)),
        fits);
  }
}
