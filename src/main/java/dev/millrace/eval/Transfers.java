package dev.millrace.eval;

import dev.millrace.eval.array.ElementAccess;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.DevicePosition;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Route;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenLiteral;
import dev.millrace.tensor.TupleLiteral;
import dev.millrace.tensor.TupleShape;

/**
 * {@code send} and {@code recv} between devices. A value leaves at the {@code send} and is awaited
 * at the {@code recv-done}, so a device may start to receive before it sends.
 *
 * <p>The context of a {@code recv} is one more than the device that it awaits, or zero for none. So
 * its {@code recv-done} needs nothing but its operand, also in a later trip of a loop.
 */
final class Transfers {
  private Transfers() {}

  static Literal send(Instruction send, Literal value, Effects effects) {
    effects.position().route(send).ifPresent(route -> effects.send(send, route, value));
    return inFlight(value, 0);
  }

  static Literal receive(Instruction receive, Effects effects) {
    int context = effects.position().route(receive).map(route -> route.source() + 1).orElse(0);
    return inFlight(ElementAccess.zeros(valueShape(receive)), context);
  }

  /** A device that is no pair's target gets zeros. */
  static Literal receiveDone(Instruction done, Literal started, Effects effects) {
    DevicePosition position = effects.position();
    long source = Evaluator.element(started, 1).asArray().getLong(0) - 1;
    if (source < 0) {
      return TupleLiteral.of(Evaluator.element(started, 0), TokenLiteral.INSTANCE);
    }
    if (source >= (long) position.replicaCount() * position.partitionCount()) {
      throw new HloException(Fault.INVALID_ARGUMENT, done, "its operand does not come from a recv");
    }
    long channel = done.attributes(Attributes.Channel.class).id();
    Literal value = effects.receive(done, new Route(channel, (int) source, position.device()));
    if (!value.shape().matches(valueShape(done))) {
      throw new HloException(
          Fault.INVALID_ARGUMENT,
          done,
          "it takes %s, but device %d sent %s"
              .formatted(valueShape(done).withoutLayout(), source, value.shape().withoutLayout()));
    }
    return TupleLiteral.of(value, TokenLiteral.INSTANCE);
  }

  private static Shape valueShape(Instruction instruction) {
    return ((TupleShape) instruction.shape()).elements().getFirst();
  }

  private static Literal inFlight(Literal value, int context) {
    return TupleLiteral.of(
        value, ArrayLiteral.ofLongs(Attributes.Channel.CONTEXT, context), TokenLiteral.INSTANCE);
  }
}
