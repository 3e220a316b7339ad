package dev.millrace.compiler.fft;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.scalar.Element;
import dev.millrace.compiler.scalar.Expression;
import dev.millrace.tensor.ElementType;
import org.jspecify.annotations.Nullable;

/**
 * A complex value in a loop. A part that is known to be zero costs no arithmetic, so real input,
 * padding and quarter turns prune the butterflies that they enter.
 */
record Sample(Expression re, Expression im) {
  static Sample of(BodyBuilder body, Element element) {
    Expression re = new Expression(body, element.value());
    boolean isReal = element.parts().size() == 1;
    return new Sample(
        re, isReal ? re.constant(0) : new Expression(body, element.parts().getLast()));
  }

  /** For a real type, the real part. */
  Element as(ElementType type) {
    return type.isComplex()
        ? Element.of(type, re.value(), im.value())
        : Element.of(type, re.value());
  }

  Sample constant(double real, double imaginary) {
    return new Sample(re.constant(real), re.constant(imaginary));
  }

  Sample plus(Sample other) {
    return new Sample(sum(re, other.re), sum(im, other.im));
  }

  Sample minus(Sample other) {
    return new Sample(sum(re, negated(other.re)), sum(im, negated(other.im)));
  }

  Sample times(Sample other) {
    return new Sample(
        plusProduct(product(re, other.re), im, negated(other.im)),
        plusProduct(product(im, other.re), re, other.im));
  }

  Sample times(double factor) {
    return times(constant(factor, 0));
  }

  /** {@code this + other * factor}. */
  Sample plusTimes(Sample other, double factor) {
    Expression weight = re.constant(factor);
    return new Sample(plusProduct(re, other.re, weight), plusProduct(im, other.im, weight));
  }

  Sample timesI() {
    return new Sample(negated(im), re);
  }

  Sample conjugate() {
    return new Sample(re, negated(im));
  }

  Sample realPart() {
    return new Sample(re, re.constant(0));
  }

  /** Exchanging the parts before and after a transform makes it the inverse one. */
  Sample swapped() {
    return new Sample(im, re);
  }

  /** This where {@code 0 <= index < limit}, and the other elsewhere. */
  Sample within(Index index, long limit, Sample other) {
    Expression inside = new Expression(re.body(), re.body().add(new Node.InRange(index, limit)));
    return new Sample(inside.select(re, other.re), inside.select(im, other.im));
  }

  private static Expression sum(Expression left, Expression right) {
    if (is(left, 0) || is(right, 0)) {
      return is(left, 0) ? right : left;
    }
    Expression subtracted = opposite(right);
    if (subtracted != null) {
      return left.minus(subtracted);
    }
    subtracted = opposite(left);
    return subtracted != null ? right.minus(subtracted) : left.plus(right);
  }

  private static Expression product(Expression value, Expression factor) {
    if (is(value, 0) || is(factor, 0)) {
      return value.constant(0);
    }
    return is(factor, 1) ? value : is(factor, -1) ? negated(value) : value.times(factor);
  }

  private static Expression plusProduct(Expression sum, Expression value, Expression factor) {
    return is(sum, 0) || is(value, 0) || is(factor, 0) || is(factor, 1) || is(factor, -1)
        ? sum(sum, product(value, factor))
        : value.fma(factor, sum);
  }

  private static Expression negated(Expression value) {
    if (value.knownReal().isPresent()) {
      return value.constant(0 - value.knownReal().getAsDouble());
    }
    Expression opposite = opposite(value);
    return opposite != null ? opposite : value.negate();
  }

  /** What a negation negates. */
  private static @Nullable Expression opposite(Expression value) {
    return value.body().node(value.value()) instanceof Node.Apply apply && apply.op() == Op.NEGATE
        ? new Expression(value.body(), apply.arguments().getFirst())
        : null;
  }

  private static boolean is(Expression value, double number) {
    return value.knownReal().orElse(Double.NaN) == number;
  }
}
