package dev.millrace.backend.cpu.arrays;

import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.ValueType;
import org.jspecify.annotations.Nullable;

/** Finds the loop over arrays for an operation. The uncommon ones have none. */
public final class ArrayLoops {
  /** A loop over the first lanes of arrays. It ignores the arguments that it has no use for. */
  @FunctionalInterface
  public interface ArrayLoop<R, A> {
    void run(R result, A x, A y, A z, int lanes);
  }

  /** A loop and the classes of its arrays. */
  public record Typed<R, A>(ArrayLoop<R, A> loop, Class<R> results, Class<A> arguments) {
    public void run(Object result, Object x, Object y, Object z, int lanes) {
      loop.run(
          results.cast(result), arguments.cast(x), arguments.cast(y), arguments.cast(z), lanes);
    }
  }

  private ArrayLoops() {}

  public static @Nullable Typed<?, ?> of(Node.Apply apply, boolean lastIsUniform) {
    Op op = apply.op();
    ValueType source = apply.arguments().getFirst().type();
    if (op == Op.SELECT || op == Op.BITCAST) {
      return null;
    }
    if (op.isComparison()) {
      return switch (source) {
        case BOOL, I32 -> typed(IntLoops.comparison(op), int[].class, int[].class);
        case I64 -> typed(LongLoops.comparison(op), int[].class, long[].class);
        case F32 -> typed(FloatLoops.comparison(op), int[].class, float[].class);
        case F64 -> typed(DoubleLoops.comparison(op), int[].class, double[].class);
      };
    }
    if (source != apply.type()) {
      return ConversionLoops.of(op, source, apply.type());
    }
    return switch (source) {
      case BOOL -> typed(IntLoops.logic(op), int[].class, int[].class);
      case I32 -> typed(IntLoops.arithmetic(op, lastIsUniform), int[].class, int[].class);
      case I64 -> typed(LongLoops.arithmetic(op, lastIsUniform), long[].class, long[].class);
      case F32 -> typed(FloatLoops.arithmetic(op), float[].class, float[].class);
      case F64 -> typed(DoubleLoops.arithmetic(op), double[].class, double[].class);
    };
  }

  static <R, A> @Nullable Typed<R, A> typed(
      @Nullable ArrayLoop<R, A> loop, Class<R> results, Class<A> arguments) {
    return loop == null ? null : new Typed<>(loop, results, arguments);
  }
}
