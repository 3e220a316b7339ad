package dev.millrace.compiler.pass.normalize;

import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Does the work of an asynchronous pair at its start. The value in flight keeps its shape, so it
 * may still cross a loop's boundary.
 *
 * <pre>
 * s = all-gather-start(x)           g = all-gather(x)
 * y = all-gather-done(s)       =>   s = tuple(x, g)
 *                                   y = get-tuple-element(s), index=1
 * </pre>
 */
public final class AsyncRemoval {
  public static final Rule RULE =
      new Rule("async-removal", AsyncRemoval::rewrite, Opcode::isAsynchronous);

  private static final int OPERANDS = 0;
  private static final int RESULT = 1;

  private AsyncRemoval() {}

  private static @Nullable Instruction rewrite(Instruction async, Builder builder) {
    return switch (async.opcode()) {
      case ASYNC_START -> start(async, Opcode.CALL, builder);
      case COPY_START -> start(async, Opcode.COPY, builder);
      case ALL_GATHER_START -> start(async, Opcode.ALL_GATHER, builder);
      case COLLECTIVE_PERMUTE_START -> start(async, Opcode.COLLECTIVE_PERMUTE, builder);
      case ALL_REDUCE_START ->
          builder.make(Opcode.ALL_REDUCE, async.shape(), async.operands(), async.attributes());
      case ASYNC_UPDATE, ALL_REDUCE_DONE -> async.operand(0);
      case ASYNC_DONE, COPY_DONE, ALL_GATHER_DONE, COLLECTIVE_PERMUTE_DONE ->
          builder.element(async.operand(0), RESULT);
      default -> null;
    };
  }

  private static Instruction start(Instruction start, Opcode synchronous, Builder builder) {
    List<Shape> shapes = ((TupleShape) start.shape()).elements();
    List<Instruction> operands = start.operands();
    boolean bare = operands.size() == 1 && start.operand(0).shape().matches(shapes.get(OPERANDS));
    List<Instruction> inFlight = new ArrayList<>();
    inFlight.add(bare ? start.operand(0) : builder.tuple(operands));
    inFlight.add(builder.make(synchronous, shapes.get(RESULT), operands, start.attributes()));
    shapes.stream().skip(RESULT + 1).map(builder::zeros).forEach(inFlight::add);
    return builder.tuple(inFlight);
  }
}
