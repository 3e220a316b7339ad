package dev.millrace.compiler.fft;

import dev.millrace.compiler.fft.FftSite.LoopBody;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.compiler.scalar.Element;
import dev.millrace.compiler.scalar.Expression;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.List;

/** Tables of roots of unity, {@code exp(-2 pi i steps / turn)}, computed in f64. */
record Roots(FftSite site, ElementType type) {
  /** A larger table is computed in each run, so that a short text cannot ask for much memory. */
  private static final long MAX_CONSTANT_ROOTS = 1 << 14;

  /** Entry {@code (j - 1) * count + k} has {@code j * k} steps, for j from 1 to {@code most}. */
  Planes multiples(long most, long count, long turn) {
    if (most * count > MAX_CONSTANT_ROOTS) {
      Planes table = Planes.allocate(type, most * count);
      site.loop(
          List.of(most, count),
          (loop, axes) -> {
            Expression j = integer(loop, axes.getFirst().plus(1)).convert(ValueType.F64);
            Expression k = integer(loop, axes.getLast()).convert(ValueType.F64);
            table.put(loop, Index.flatten(axes, List.of(most, count)), root(j.times(k), turn));
          });
      return table;
    }
    ArrayLiteral re = ArrayLiteral.allocate(ArrayShape.of(type, most * count));
    ArrayLiteral im = ArrayLiteral.allocate(re.shape());
    for (long at = 0; at < most * count; at++) {
      long steps = (at / count + 1) * (at % count);
      re.setDouble(at, cosine(steps, turn));
      im.setDouble(at, 0 - sine(steps, turn));
    }
    TaskBuffer cosines = site.constant(re);
    return new Planes(cosines, site.constant(im));
  }

  /** Entry k has {@code k * k} steps. */
  Planes squares(long count, long turn) {
    Planes table = Planes.allocate(type, count);
    site.loop(
        List.of(count),
        (loop, axes) -> {
          Expression k = integer(loop, axes.getFirst()).convert(ValueType.F64);
          // The square's rounding error is kept, so that the remainder is exact for any length.
          Expression square = k.squared();
          Expression error = k.fma(k, square.negate());
          Expression turns = square.times(1.0 / (double) turn).apply(Op.FLOOR);
          Expression steps = turns.fma((double) -turn, square).plus(error);
          table.put(loop, axes.getFirst(), root(steps, turn));
        });
    return table;
  }

  static double cosine(long steps, long turn) {
    return sineOfQuarters(4 * steps + turn, turn);
  }

  static double sine(long steps, long turn) {
    return sineOfQuarters(4 * steps, turn);
  }

  /** Reflected into the first octant, so that it is symmetric, and exact at quarter turns. */
  private static double sineOfQuarters(long angle, long rightAngle) {
    long inHalf = angle % (2 * rightAngle);
    long inQuarter = Math.min(inHalf, 2 * rightAngle - inHalf);
    long inOctant = Math.min(inQuarter, rightAngle - inQuarter);
    double radians = Math.PI / 2 * ((double) inOctant / (double) rightAngle);
    double magnitude = 2 * inQuarter < rightAngle ? Math.sin(radians) : Math.cos(radians);
    return angle % (4 * rightAngle) > 2 * rightAngle ? -magnitude : magnitude;
  }

  /** The whole quarter turns are taken off exactly, and put back by exchanging parts and signs. */
  private Sample root(Expression steps, long turn) {
    Expression quarters = steps.times(4.0 / (double) turn).apply(Op.ROUND_EVEN);
    Expression rest = quarters.fma((double) -turn, steps.times(4));
    Expression angle = rest.times(Math.PI / 2 / (double) turn);
    Expression quadrant = quarters.convert(ValueType.I32);
    Expression isOdd = quadrant.and(1).is(1);
    Expression cosine = angle.apply(Op.COS);
    Expression sine = angle.apply(Op.SIN);
    Expression re = isOdd.select(sine.negate(), cosine);
    Expression im = isOdd.select(cosine, sine);
    Expression isOpposite = quadrant.and(2).is(2);
    return new Sample(
        rounded(isOpposite.select(re.negate(), re)), rounded(isOpposite.select(im, im.negate())));
  }

  private Expression rounded(Expression wide) {
    return type == ElementType.F64 ? wide : wide.convert(Element.partType(type));
  }

  private static Expression integer(LoopBody loop, Index index) {
    ValueType width = index.max() > Integer.MAX_VALUE ? ValueType.I64 : ValueType.I32;
    return new Expression(loop.builder(), loop.builder().add(new Node.IndexValue(width, index)));
  }
}
