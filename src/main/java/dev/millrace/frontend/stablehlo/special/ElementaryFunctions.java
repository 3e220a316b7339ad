package dev.millrace.frontend.stablehlo.special;

import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;

/** Functions that take a few operations, and no table. */
public final class ElementaryFunctions {
  private ElementaryFunctions() {}

  public static Term atan(Term x) {
    if (!x.type().isComplex()) {
      return x.apply(Opcode.ATAN2, x.number(1));
    }
    // atan(z) = -i atanh(iz), with the products by i as exact swaps.
    Term w = complex(x.apply(Opcode.IMAG).negated(), x.apply(Opcode.REAL)).apply(Opcode.ATANH);
    return complex(w.apply(Opcode.IMAG), w.apply(Opcode.REAL).negated());
  }

  public static Term conjugate(Term x) {
    return x.type().isComplex() ? complex(x.apply(Opcode.REAL), x.apply(Opcode.IMAG).negated()) : x;
  }

  public static Term square(Term x) {
    if (!x.type().isComplex()) {
      return x.times(x);
    }
    // The difference of squares is factored, so that it neither cancels nor overflows early.
    Term re = x.apply(Opcode.REAL);
    Term im = x.apply(Opcode.IMAG);
    Term diagonal = re.apply(Opcode.IS_FINITE).and(re.abs().is(Direction.EQ, im.abs()));
    return complex(re.minus(im).times(re.plus(im)).butWhere(diagonal, 0), re.times(im).times(2));
  }

  /** Neighbouring floats of one sign have neighbouring bit patterns. */
  public static Term nextAfter(Term from, Term to) {
    Builder b = from.builder();
    ArrayShape shape = from.value().arrayShape();
    Term wide = from.widened();
    Term goal = to.widened();
    ArrayShape integers = shape.withType(ElementType.named("u" + from.type().bits()).orElseThrow());
    Term bits = from.of(b.bitcastConvert(from.value(), integers));
    Term rises = goal.is(Direction.GT, wide);
    Term outward = rises.is(Direction.EQ, wide.is(Direction.GT, 0));
    Term stepped = outward.choose(bits.plus(1), bits.minus(bits.number(1)));
    Term least = from.of(b.filled(shape, 1));
    Term next =
        wide.is(Direction.EQ, 0)
            .choose(
                rises.choose(least, least.negated()),
                from.of(b.bitcastConvert(stepped.value(), shape)));
    Term settled = goal.is(Direction.EQ, wide).apply(Opcode.OR, goal.is(Direction.NE, goal));
    return wide.is(Direction.NE, wide).choose(from, settled.choose(to, next));
  }

  private static Term complex(Term re, Term im) {
    return re.apply(Opcode.COMPLEX, im);
  }
}
