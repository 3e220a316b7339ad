package dev.millrace.backend.cpu.portable;

import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.OpEvaluator;
import dev.millrace.compiler.kernel.ValueType;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Finds the array loop of an operation. The uncommon ones have none, and go lane by lane. */
record Primitives(Op op, TileRegister result, List<TileRegister> arguments) {
  /** A loop over the first lanes of arrays. It ignores the arguments that it has no use for. */
  @FunctionalInterface
  interface ArrayLoop<R, A> {
    void run(R result, A x, A y, A z, int lanes);
  }

  /** The step, given whether the last argument is the same in all lanes. */
  TileStep step(boolean lastIsUniform) {
    TileStep step = loop(lastIsUniform);
    return step != null
        ? step
        : (frame, lanes) -> {
          for (int lane = 0; lane < lanes; lane++) {
            evaluate(frame, lane);
          }
        };
  }

  /** Computes only the lanes where a condition holds. */
  TileStep rarely(TileRegister condition, TileRegister otherwise) {
    return (frame, lanes) -> {
      frame.copy(otherwise, 0, result, lanes);
      int[] taken = frame.ints(condition);
      for (int lane = 0; lane < lanes; lane++) {
        if (taken[lane] != 0) {
          evaluate(frame, lane);
        }
      }
    };
  }

  private @Nullable TileStep loop(boolean lastIsUniform) {
    ValueType source = argument(0).type();
    if (op == Op.SELECT) {
      return Selections.step(result, argument(0), argument(1), argument(2));
    }
    if (op == Op.BITCAST) {
      long bytes = source.bits() / Byte.SIZE;
      return (frame, lanes) ->
          MemorySegment.copy(frame.view(argument(0)), 0, frame.view(result), 0, lanes * bytes);
    }
    if (op.isComparison()) {
      return switch (source) {
        case BOOL, I32 -> bind(IntLoops.comparison(op), int[].class, int[].class);
        case I64 -> bind(LongLoops.comparison(op), int[].class, long[].class);
        case F32 -> bind(FloatLoops.comparison(op), int[].class, float[].class);
        case F64 -> bind(DoubleLoops.comparison(op), int[].class, double[].class);
      };
    }
    if (source != result.type()) {
      return ConversionLoops.step(this, source);
    }
    return switch (source) {
      case BOOL -> bind(IntLoops.logic(op), int[].class, int[].class);
      case I32 -> bind(IntLoops.arithmetic(op, lastIsUniform), int[].class, int[].class);
      case I64 -> bind(LongLoops.arithmetic(op, lastIsUniform), long[].class, long[].class);
      case F32 -> bind(FloatLoops.arithmetic(op), float[].class, float[].class);
      case F64 -> bind(DoubleLoops.arithmetic(op), double[].class, double[].class);
    };
  }

  <R, A> @Nullable TileStep bind(
      @Nullable ArrayLoop<R, A> loop, Class<R> resultClass, Class<A> argumentClass) {
    if (loop == null) {
      return null;
    }
    TileRegister x = argument(0);
    TileRegister y = argument(1);
    TileRegister z = argument(2);
    return (frame, lanes) ->
        loop.run(
            resultClass.cast(frame.array(result)),
            argumentClass.cast(frame.array(x)),
            argumentClass.cast(frame.array(y)),
            argumentClass.cast(frame.array(z)),
            lanes);
  }

  private void evaluate(TileFrame frame, int lane) {
    long bits =
        OpEvaluator.evaluate(
            op,
            result.type(),
            argument(0).type(),
            frame.get(argument(0), lane),
            frame.get(argument(1), lane),
            frame.get(argument(2), lane));
    frame.fill(result, lane, lane + 1, bits);
  }

  private TileRegister argument(int number) {
    return arguments.get(Math.min(number, arguments.size() - 1));
  }
}
