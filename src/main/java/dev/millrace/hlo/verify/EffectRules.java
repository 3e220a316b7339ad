package dev.millrace.hlo.verify;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleShape;

/** Rules for feeds, transfers between devices, and random numbers. */
final class EffectRules {
  private static final ArrayShape SHORT_STATE = ArrayShape.of(ElementType.U64, 2);
  private static final ArrayShape LONG_STATE = ArrayShape.of(ElementType.U64, 3);

  private EffectRules() {}

  static Shape infer(ShapeQuery op) {
    return switch (op.opcode()) {
      case INFEED -> {
        op.arity(1);
        op.expectOperand(0, TokenShape.INSTANCE);
        yield TupleShape.of(op.resultElements(2).getFirst(), TokenShape.INSTANCE);
      }
      case OUTFEED -> {
        op.arity(2);
        op.expectOperand(1, TokenShape.INSTANCE);
        yield TokenShape.INSTANCE;
      }
      case SEND -> {
        op.arity(2);
        op.expectOperand(1, TokenShape.INSTANCE);
        yield inFlight(op, op.shape(0));
      }
      case RECV -> {
        op.arity(1);
        op.expectOperand(0, TokenShape.INSTANCE);
        yield inFlight(op, op.resultElements(3).getFirst());
      }
      case SEND_DONE, RECV_DONE -> {
        // The operand need not be the start itself: a pipelined loop carries it to the next trip.
        Shape value = op.elements("its operand", ControlRules.identity(op), 3).getFirst();
        op.expectOperand(0, inFlight(op, value));
        yield op.opcode() == Opcode.SEND_DONE
            ? TokenShape.INSTANCE
            : TupleShape.of(value, TokenShape.INSTANCE);
      }
      case RNG -> random(op);
      case RNG_GET_AND_UPDATE_STATE -> {
        op.arity(0);
        op.attributes(Attributes.RngState.class);
        yield SHORT_STATE;
      }
      default -> throw ShapeInference.noRule(op);
    };
  }

  private static Shape inFlight(ShapeQuery op, Shape value) {
    CollectiveRules.expectOneToOne(op, op.attributes(Attributes.Channel.class).pairs());
    return TupleShape.of(value, Attributes.Channel.CONTEXT, TokenShape.INSTANCE);
  }

  private static Shape random(ShapeQuery op) {
    op.arity(2);
    Attributes.Rng.Distribution distribution = op.attributes(Attributes.Rng.class).distribution();
    ElementType type = op.resultArray().type();
    op.require(
        distribution == Attributes.Rng.Distribution.RNG_NORMAL ? type.isFloat() : !type.isComplex(),
        "%s cannot give %s",
        distribution,
        type);
    op.expectOperand(0, ArrayShape.of(type));
    op.expectOperand(1, ArrayShape.of(type));
    return op.result();
  }

  static Shape randomBits(ShapeQuery op) {
    ArrayShape state = op.onlyArray();
    boolean threeFry =
        op.attributes(Attributes.RngBits.class).algorithm()
            == Attributes.RngBits.Algorithm.RNG_THREE_FRY;
    op.expectOperand(0, !threeFry && state.elementCount() == 3 ? LONG_STATE : SHORT_STATE);
    Shape bits = op.resultElements(2).get(1);
    op.require(
        bits instanceof ArrayShape array
            && array.type().isInteger()
            && array.type().bits() >= Byte.SIZE,
        "it gives integers of 8 to 64 bits, not %s",
        bits);
    return TupleShape.of(state, bits);
  }
}
