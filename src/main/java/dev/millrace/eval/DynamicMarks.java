package dev.millrace.eval;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleLiteral;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * Inside the evaluator a literal's shape marks its dynamic dimensions. Only that tells one which
 * has reached its bound from a static one, which may be cut to fit another operand.
 */
final class DynamicMarks {
  private DynamicMarks() {}

  static Set<Integer> of(ArrayLiteral array) {
    return array.shape().dynamicDimensions();
  }

  static ArrayLiteral set(ArrayLiteral array, Set<Integer> marks) {
    ArrayShape shape = array.shape();
    return of(array).equals(marks)
        ? array
        : new ArrayLiteral(
            new ArrayShape(shape.type(), shape.dimensions(), shape.layout(), marks), array.data());
  }

  /** A value with the marks of a declared shape, besides its own. */
  static Literal add(Literal value, Shape declared) {
    if (value instanceof TupleLiteral tuple && declared instanceof TupleShape(List<Shape> shapes)) {
      List<Literal> elements = new ArrayList<>();
      tuple.elements().forEach(element -> elements.add(add(element, shapes.get(elements.size()))));
      return new TupleLiteral(elements);
    }
    if (value instanceof ArrayLiteral array && !declared.asArray().dynamicDimensions().isEmpty()) {
      Set<Integer> marks = new HashSet<>(of(array));
      marks.addAll(declared.asArray().dynamicDimensions());
      return set(array, marks);
    }
    return value;
  }

  static Literal clear(Literal value) {
    return switch (value) {
      case ArrayLiteral array -> set(array, Set.of());
      case TupleLiteral tuple ->
          new TupleLiteral(tuple.elements().stream().map(DynamicMarks::clear).toList());
      default -> value;
    };
  }
}
