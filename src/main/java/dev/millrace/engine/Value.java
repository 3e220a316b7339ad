package dev.millrace.engine;

import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleLiteral;
import dev.millrace.tensor.TupleShape;
import java.util.List;

/** An argument, a fed value or a result: on the host, on a device, or a tuple of both kinds. */
public sealed interface Value permits Value.Host, Value.Tuple, Buffer, Weight {
  static Value of(Literal literal) {
    return new Host(literal);
  }

  Shape shape();

  /** The whole value on the host. Whatever lies on a device is copied. */
  Literal literal();

  /** A value in host memory. */
  record Host(Literal literal) implements Value {
    @Override
    public Shape shape() {
      return literal.shape();
    }
  }

  /** A tuple whose elements may lie in different places. */
  record Tuple(List<Value> elements) implements Value {
    public Tuple {
      elements = List.copyOf(elements);
    }

    @Override
    public Shape shape() {
      return new TupleShape(elements.stream().map(Value::shape).toList());
    }

    @Override
    public Literal literal() {
      return new TupleLiteral(elements.stream().map(Value::literal).toList());
    }
  }
}
