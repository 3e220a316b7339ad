package dev.millrace.eval;

import dev.millrace.eval.array.Application;
import dev.millrace.eval.array.View;
import dev.millrace.hlo.Axes;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import java.util.List;

/** The instructions that read the same bits as another shape or type. */
final class Bitcasts {
  private Bitcasts() {}

  /** Stores the operand as its layout says, and reads that storage by the result's layout. */
  static ArrayLiteral bitcast(Application operation) {
    ArrayShape shape = operation.shape();
    List<Integer> from = operation.instruction().operand(0).arrayShape().layout().majorToMinor();
    ArrayLiteral stored = View.transpose(operation.operand(0), from, operation.pacer());
    ArrayLiteral reread = convert(stored, ArrayShape.of(shape.type(), shape.storedDimensions()));
    List<Integer> logical = Axes.inverse(shape.layout().majorToMinor());
    return View.transpose(reread, logical, operation.pacer());
  }

  /** A wide element is made of narrow ones, the lowest bits first. */
  static ArrayLiteral convert(ArrayLiteral operand, ArrayShape shape) {
    int fromBits = operand.type().componentType().bits();
    int toBits = shape.type().componentType().bits();
    if (operand.type() == shape.type() || (fromBits >= Byte.SIZE && toBits >= Byte.SIZE)) {
      return new ArrayLiteral(shape, operand.data());
    }
    ArrayLiteral result = ArrayLiteral.allocate(shape);
    if (result.positions() >= operand.positions()) {
      long parts = result.positions() / Math.max(1, operand.positions());
      for (long i = 0; i < result.positions(); i++) {
        result.setLong(i, operand.getLong(i / parts) >>> (i % parts * toBits));
      }
      return result;
    }
    long parts = operand.positions() / result.positions();
    for (long i = 0; i < operand.positions(); i++) {
      long part = operand.getLong(i) & ((1L << fromBits) - 1);
      result.setLong(i / parts, result.getLong(i / parts) | (part << (i % parts * fromBits)));
    }
    return result;
  }
}
