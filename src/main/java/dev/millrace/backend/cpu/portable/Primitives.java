package dev.millrace.backend.cpu.portable;

import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.OpEvaluator;
import dev.millrace.compiler.kernel.ValueType;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Finds the array loop of an operation. The uncommon ones have none, and go lane by lane. */
record Primitives(Op op, TileRegister result, List<TileRegister> arguments) {
  /** A loop over the first lanes of arrays. It ignores the arguments that it has no use for. */
  @FunctionalInterface
  interface ArrayLoop<R, A> {
    void run(R result, A x, A y, A z, int lanes);
  }

  /** Fewer lanes do not repay being copied to arrays and back. */
  private static final int MIN_ARRAY_LANES = 4;

  TileStep step() {
    TileStep loop = loop(arguments.getLast().isUniform());
    return (frame, lanes) -> {
      if (loop != null && lanes >= MIN_ARRAY_LANES) {
        loop.run(frame, lanes);
        return;
      }
      for (int lane = 0; lane < lanes; lane++) {
        evaluate(frame, lane);
      }
    };
  }

  /** Computes only the lanes where a condition holds. */
  TileStep rarely(TileRegister condition, TileRegister otherwise) {
    return (frame, lanes) -> {
      frame.copy(otherwise, 0, result, lanes);
      for (int lane = 0; lane < lanes; lane++) {
        if (frame.get(condition, lane) != 0) {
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
      return (frame, lanes) -> frame.copy(argument(0), 0, result, lanes);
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
    TileRegister[] sources = arguments.toArray(TileRegister[]::new);
    ValueType type = sources[0].type();
    return (frame, lanes) -> {
      LaneArrays arrays = frame.arrays();
      for (int i = 0; i < sources.length; i++) {
        arrays.load(frame, sources[i], type, i, lanes);
      }
      loop.run(
          resultClass.cast(arrays.array(result.type(), LaneArrays.RESULT)),
          argumentClass.cast(arrays.array(type, 0)),
          argumentClass.cast(arrays.array(type, 1)),
          argumentClass.cast(arrays.array(type, 2)),
          lanes);
      arrays.store(frame, result, result.type(), lanes);
    };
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
    frame.set(result, lane, bits);
  }

  private TileRegister argument(int number) {
    return arguments.get(Math.min(number, arguments.size() - 1));
  }
}
