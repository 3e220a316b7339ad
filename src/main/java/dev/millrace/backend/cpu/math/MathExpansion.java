package dev.millrace.backend.cpu.math;

import static dev.millrace.compiler.kernel.ValueType.F32;
import static dev.millrace.compiler.kernel.ValueType.F64;
import static dev.millrace.compiler.kernel.ValueType.I32;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.BodyCopy;
import dev.millrace.compiler.kernel.Combiner;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.Reduction;
import dev.millrace.compiler.kernel.Scatter;
import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.compiler.scalar.Expression;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Replaces what vector units lack by branch-free primitive operations. What remains for a back end
 * to call lane by lane is {@code POWER} and {@code CBRT} on {@code F64}, {@code REMAINDER} on
 * floats, division of {@code I64}, and {@code SIN}, {@code COS} and {@code TAN} under a {@link
 * Node.Rarely}.
 */
public final class MathExpansion {
  private MathExpansion() {}

  /** Expands a loop's body and its combiners. */
  public static Loop expand(Loop loop) {
    Loop expanded = loop.rewrite(MathExpansion::expand);
    List<Reduction> reductions =
        expanded.reductions().stream()
            .map(r -> new Reduction(expand(r.combiner()), r.initial(), r.inputs(), r.reorderable()))
            .toList();
    return new Loop(
        expanded.extents(),
        expanded.parallelRank(),
        expanded.body(),
        expanded.stores(),
        reductions,
        expanded.results());
  }

  /** Expands a scatter's body and its combiner. */
  public static Scatter expand(Scatter scatter) {
    BodyBuilder body = new BodyBuilder();
    List<NodeValue> roots = BodyCopy.inputsOf(scatter.updates());
    roots.add(scatter.guard());
    BodyCopy copy = new BodyCopy(scatter.body(), roots, Index::of, node -> expand(body, node));
    return new Scatter(
        scatter.extents(),
        scatter.independentAxes(),
        scatter.unique(),
        body.build(),
        copy.of(scatter.guard()),
        scatter.updates().stream().map(copy::of).toList(),
        expand(scatter.combiner()));
  }

  public static Combiner expand(Combiner combiner) {
    BodyBuilder body = new BodyBuilder();
    BodyCopy copy =
        new BodyCopy(combiner.body(), combiner.results(), Index::of, node -> expand(body, node));
    return new Combiner(body.build(), combiner.results().stream().map(copy::of).toList());
  }

  /** Adds a node, or what computes it, to a body. */
  public static NodeValue expand(BodyBuilder body, Node node) {
    Expression expansion = null;
    if (node instanceof Node.Apply(Op op, ValueType type, List<NodeValue> arguments)) {
      Expression x = new Expression(body, arguments.getFirst());
      Expression y = new Expression(body, arguments.getLast());
      expansion = type.isFloat() ? onFloats(op, x, y) : type == I32 ? onIntegers(op, x, y) : null;
    }
    return expansion == null ? body.add(node) : expansion.value();
  }

  private static @Nullable Expression onFloats(Op op, Expression x, Expression y) {
    return switch (op) {
      case EXP -> Exponentials.exp(x);
      case EXPM1 -> Exponentials.expm1(x);
      case TANH -> Exponentials.tanh(x);
      case ERF -> Exponentials.erf(x);
      case LOG -> Logarithms.log(x);
      case LOG1P -> Logarithms.log1p(x);
      case SIN -> Trigonometry.sin(x);
      case COS -> Trigonometry.cos(x);
      case TAN -> Trigonometry.tan(x);
      case ATAN2 -> Trigonometry.atan2(x, y);
      case RSQRT -> x.sqrt().reciprocal();
      case POWER -> x.type() == F32 ? power(x, y) : null;
      case CBRT -> x.type() == F32 ? cubeRoot(x) : null;
      case MINIMUM, MAXIMUM -> x.knownReal().isPresent() ? bound(op, y, x) : bound(op, x, y);
      default -> null;
    };
  }

  private static @Nullable Expression onIntegers(Op op, Expression x, Expression y) {
    boolean signed = op == Op.DIVIDE || op == Op.REMAINDER;
    return switch (op) {
      case DIVIDE, DIVIDE_UNSIGNED -> quotient(x, y, signed);
      case REMAINDER, REMAINDER_UNSIGNED -> x.minus(quotient(x, y, signed).times(y));
      default -> null;
    };
  }

  /** Against a constant, one comparison settles NaN and the two zeros. */
  private static @Nullable Expression bound(Op op, Expression x, Expression constant) {
    double limit = constant.knownReal().orElse(Double.NaN);
    if (Double.isNaN(limit)) {
      return null;
    }
    if (op == Op.MAXIMUM) {
      return Double.compare(limit, 0.0) == 0 ? x.atMost(0).select(constant, x) : x.raisedTo(limit);
    }
    return Double.compare(limit, -0.0) == 0 ? x.atLeast(0).select(constant, x) : x.cappedAt(limit);
  }

  /** The logarithm's error grows with the exponent, so it needs the digits of a double. */
  private static Expression power(Expression x, Expression y) {
    Expression logarithm = Logarithms.log(x.abs().convert(F64)).times(y.convert(F64));
    Expression size = y.is(0).or(x.abs().is(1)).select(1, Exponentials.exp(logarithm).convert(F32));
    Expression whole = isWhole(y);
    Expression odd = whole.and(isWhole(y.times(0.5)).not());
    Expression undefined = x.below(0).and(x.isFinite()).and(whole.not());
    return undefined.select(Double.NaN, odd.select(size.timesSignOf(x), size));
  }

  private static Expression isWhole(Expression x) {
    return x.apply(Op.TRUNCATE).is(x);
  }

  private static Expression cubeRoot(Expression x) {
    Expression logarithm = Logarithms.log(x.abs().convert(F64)).times(1.0 / 3);
    return Exponentials.exp(logarithm).convert(F32).timesSignOf(x);
  }

  /**
   * Divides in doubles, whose error is far below the gap between two quotients. A constant's
   * reciprocal is rounded away from zero, so that exact multiples do not fall short.
   */
  private static Expression quotient(Expression x, Expression y, boolean signed) {
    Expression dividend = signed ? x.convert(F64) : x.xor(x.topBit()).convert(F64).plus(0x1p31);
    Expression divisor = signed ? y.convert(F64) : y.xor(y.topBit()).convert(F64).plus(0x1p31);
    Expression ratio =
        divisor.knownReal().isPresent()
            ? dividend.times(divisor.reciprocal().times(1 + 0x1p-50))
            : dividend.over(divisor);
    return signed
        ? ratio.convert(I32)
        : ratio.apply(Op.TRUNCATE).minus(0x1p31).convert(I32).xor(x.topBit());
  }
}
