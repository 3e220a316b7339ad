package dev.millrace.backend.cpu.portable;

import dev.millrace.backend.cpu.arrays.ArrayLoops;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.OpEvaluator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** An operation without the Vector API: as a loop over arrays, or else lane by lane. */
record Primitives(Op op, TileRegister result, List<TileRegister> arguments) {
  TileStep step(ArrayLoops.@Nullable Typed<?, ?> loop) {
    if (loop != null) {
      return onArrays(loop);
    }
    if (op == Op.SELECT && !result.isUniform()) {
      return Selections.step(result, argument(0), argument(1), argument(2));
    }
    if (op == Op.BITCAST) {
      return (frame, lanes) -> frame.copy(argument(0), 0, result, lanes);
    }
    return (frame, lanes) -> {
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

  private TileStep onArrays(ArrayLoops.Typed<?, ?> loop) {
    int count = arguments.size();
    TileRegister x = argument(0);
    TileRegister y = argument(1);
    TileRegister z = argument(2);
    return (frame, lanes) -> {
      LaneArrays arrays = frame.arrays();
      Object first = arrays.read(frame, x, x.type(), 0, lanes);
      Object second = count > 1 ? arrays.read(frame, y, x.type(), 1, lanes) : first;
      Object third = count > 2 ? arrays.read(frame, z, x.type(), 2, lanes) : first;
      loop.run(arrays.toWrite(result, result.type()), first, second, third, lanes);
      arrays.written(frame, result, result.type(), lanes);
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
