package dev.millrace.eval.random;

import dev.millrace.eval.array.Application;
import dev.millrace.hlo.Attributes;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.FloatFormat;
import java.util.function.LongSupplier;
import java.util.random.RandomGenerator;

/** The {@code rng} instruction. HLO fixes its distributions, and leaves the sequence open. */
public final class RandomNumbers {
  private RandomNumbers() {}

  public static ArrayLiteral draw(Application operation, RandomState state) {
    ArrayShape shape = operation.shape();
    ArrayLiteral result = ArrayLiteral.allocate(ArrayShape.of(shape.type(), shape.dimensions()));
    LongSupplier next = sampler(operation, state.generator());
    for (long i = 0; i < result.positions(); i++) {
      result.setLong(i, next.getAsLong());
      operation.pacer().advance(1);
    }
    return result;
  }

  private static LongSupplier sampler(Application operation, RandomGenerator random) {
    ElementType type = operation.shape().type().componentType();
    ArrayLiteral a = operation.operand(0);
    ArrayLiteral b = operation.operand(1);
    if (operation.attributes(Attributes.Rng.class).distribution()
        == Attributes.Rng.Distribution.RNG_NORMAL) {
      return () ->
          FloatFormat.encode(type, a.getDouble(0) + b.getDouble(0) * random.nextGaussian());
    }
    if (type.isFloat()) {
      return () -> uniformFloat(type, a.getDouble(0), b.getDouble(0), random);
    }
    if (type == ElementType.PRED) {
      return () -> random.nextBoolean() ? a.getLong(0) : b.getLong(0);
    }
    // Flipping the top bit makes unsigned bounds compare as signed ones.
    long flip = type.isSigned() ? 0 : Long.MIN_VALUE;
    long low = a.getLong(0) ^ flip;
    long high = b.getLong(0) ^ flip;
    return () -> (low < high ? random.nextLong(low, high) : low) ^ flip;
  }

  /** Draws again when rounding reaches the upper bound, which is excluded. */
  private static long uniformFloat(
      ElementType type, double low, double high, RandomGenerator random) {
    while (true) {
      double share = random.nextDouble();
      long bits = FloatFormat.encode(type, low * (1 - share) + high * share);
      double value = FloatFormat.decode(type, bits);
      if ((value >= low && value < high) || !(low < high && Double.isFinite(high - low))) {
        return bits;
      }
    }
  }
}
