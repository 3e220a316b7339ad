package dev.millrace.server.api;

import dev.millrace.engine.Buffer;
import dev.millrace.engine.Value;
import dev.millrace.server.http.Exchange;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.Refusals;
import dev.millrace.tensor.format.UncheckedValue;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Finishes what a caller sent as the engine's values, among that caller's buffers. */
record Values(Catalog catalog, Exchange exchange) implements UncheckedValue.Builder<Value> {
  @Override
  public Value literal(Literal literal) {
    return Value.of(literal);
  }

  @Override
  public Value tuple(List<Value> elements) {
    return new Value.Tuple(elements);
  }

  @Override
  public Value reference(String id, @Nullable Shape expected) {
    Buffer buffer = catalog.buffer(id, exchange);
    UncheckedValue.checkShape(buffer.shape(), expected);
    return buffer;
  }

  /** A value for the one infeed shape that it fits. */
  Value forInfeed(UncheckedValue draft, List<Shape> shapes) {
    if (shapes.isEmpty()) {
      throw Refusals.invalid("the module has no infeed");
    }
    List<Value> fitting = new ArrayList<>();
    List<String> misfits = new ArrayList<>();
    for (Shape shape : shapes) {
      try {
        fitting.add(draft.finish(shape, this));
      } catch (MillraceException e) {
        if (e.fault() != Fault.INVALID_ARGUMENT) {
          throw e;
        }
        misfits.add(e.getMessage());
      }
    }
    if (fitting.size() != 1) {
      throw Refusals.invalid(
          fitting.isEmpty()
              ? "no infeed of the module takes this value: " + String.join("; ", misfits)
              : "the value fits more than one of the infeeds " + shapes + ": state its shape");
    }
    return fitting.getFirst();
  }
}
