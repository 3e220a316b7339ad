package dev.millrace.hlo.verify;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.List;

/** Rules for tuples, calls, control flow and asynchronous pairs. */
final class ControlRules {
  private static final ArrayShape PREDICATE = ArrayShape.of(ElementType.PRED);

  private ControlRules() {}

  static Shape infer(ShapeQuery op) {
    return switch (op.opcode()) {
      case PARAMETER -> {
        op.arity(0);
        yield op.result();
      }
      case CONSTANT -> {
        op.arity(0);
        yield op.attributes(Attributes.Constant.class).value().shape();
      }
      case PARTITION_ID, REPLICA_ID -> {
        op.arity(0);
        yield ArrayShape.of(ElementType.U32);
      }
      case TUPLE -> new TupleShape(op.shapes());
      case GET_TUPLE_ELEMENT -> {
        List<Shape> elements = op.elements("its operand", identity(op), 1);
        int index = op.attributes(Attributes.TupleIndex.class).index();
        op.expectRange("index", index, 0, elements.size() - 1L);
        yield elements.get(index);
      }
      case DOMAIN, OPT_BARRIER -> identity(op);
      case ADD_DEPENDENCY -> {
        op.arity(2);
        yield op.shape(0);
      }
      case AFTER_ALL -> TokenShape.INSTANCE;
      case CALL -> op.call(op.attributes(Attributes.Call.class).callee(), op.shapes());
      case FUSION -> op.call(op.attributes(Attributes.Fusion.class).callee(), op.shapes());
      case WHILE -> {
        Attributes.While loop = op.attributes(Attributes.While.class);
        Shape state = identity(op);
        op.call(loop.condition(), List.of(state), PREDICATE);
        op.call(loop.body(), List.of(state), state);
        yield state;
      }
      case CONDITIONAL -> conditional(op);
      case ASYNC_START ->
          started(
              op,
              new TupleShape(op.shapes()),
              op.call(op.attributes(Attributes.Call.class).callee(), op.shapes()));
      case ASYNC_UPDATE -> pending(op, Opcode.ASYNC_START, Opcode.ASYNC_UPDATE);
      case ASYNC_DONE -> finished(op, 1, Opcode.ASYNC_START, Opcode.ASYNC_UPDATE);
      case COPY_START -> started(op, identity(op), identity(op));
      case COPY_DONE -> finished(op, 0, Opcode.COPY_START);
      default -> throw ShapeInference.noRule(op);
    };
  }

  static Shape identity(ShapeQuery op) {
    op.arity(1);
    return op.shape(0);
  }

  /** The shape of a {@code -start}: two known elements, then whatever context was declared. */
  static Shape started(ShapeQuery op, Shape first, Shape second) {
    List<Shape> elements = new ArrayList<>(op.resultElements(2));
    elements.set(0, first);
    elements.set(1, second);
    return new TupleShape(elements);
  }

  static Shape finished(ShapeQuery op, int resultIndex, Opcode... starts) {
    return op.elements("its operand", pending(op, starts), 2).get(resultIndex);
  }

  static Shape pending(ShapeQuery op, Opcode... starts) {
    Shape shape = identity(op);
    Opcode actual = op.operands().getFirst().opcode();
    op.require(
        List.of(starts).contains(actual), "its operand must be %s, not %s", starts[0], actual);
    return shape;
  }

  private static Shape conditional(ShapeQuery op) {
    List<Computation> branches = op.attributes(Attributes.Conditional.class).branches();
    op.require(!branches.isEmpty(), "expected at least one branch");
    op.arity(1 + branches.size());
    boolean binary = op.array(0).type() == ElementType.PRED && branches.size() == 2;
    op.expectOperand(0, binary ? PREDICATE : ArrayShape.of(ElementType.S32));
    Shape result = branches.getFirst().root().shape();
    for (int i = 0; i < branches.size(); i++) {
      op.call(branches.get(i), List.of(op.shape(1 + i)), result);
    }
    return result;
  }

  static Shape customCall(ShapeQuery op) {
    op.attributes(Attributes.CustomCall.class);
    return op.result();
  }

  static CustomCallTarget target(Instruction call) {
    String name = call.attributes(Attributes.CustomCall.class).target();
    return CustomCallTarget.named(name)
        .orElseThrow(
            () -> new HloException(Fault.UNSUPPORTED, call, "unknown target '" + name + "'"));
  }
}
