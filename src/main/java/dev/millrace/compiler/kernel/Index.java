package dev.millrace.compiler.kernel;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/**
 * An integer function of a loop's axes: a constant plus multiples of atoms. Every atom has a known
 * range, and the operations use it to keep an index in a simple, canonical form.
 */
public record Index(List<Term> terms, long constant) {
  public static final Index ZERO = new Index(List.of(), 0);

  private static final Comparator<Dynamic> DYNAMIC_ORDER =
      Comparator.<Dynamic>comparingInt(dynamic -> dynamic.value.id())
          .thenComparingLong(Dynamic::min)
          .thenComparingLong(Dynamic::max);

  /** A multiple of an atom. */
  public record Term(Atom atom, long coefficient) {}

  /** What an index is a weighted sum of. Both bounds are inclusive. */
  public sealed interface Atom {
    long min();

    long max();
  }

  /** The position along one axis of the loop. */
  public record Axis(int number, long extent) implements Atom {
    @Override
    public long min() {
      return 0;
    }

    @Override
    public long max() {
      return extent - 1;
    }
  }

  /** An integer computed at run time, which the body has already clamped to the range. */
  public record Dynamic(NodeValue value, long min, long max) implements Atom {}

  /** Division that rounds down. */
  public record Quotient(Index dividend, long divisor) implements Atom {
    @Override
    public long min() {
      return Math.floorDiv(dividend.min(), divisor);
    }

    @Override
    public long max() {
      return Math.floorDiv(dividend.max(), divisor);
    }
  }

  /** What {@link Quotient} leaves; never negative. */
  public record Remainder(Index dividend, long divisor) implements Atom {
    @Override
    public long min() {
      return 0;
    }

    @Override
    public long max() {
      return divisor - 1;
    }
  }

  public static Index of(long constant) {
    return new Index(List.of(), constant);
  }

  public static Index of(Atom atom) {
    return atom.min() == atom.max() ? of(atom.min()) : new Index(List.of(new Term(atom, 1)), 0);
  }

  /** The axes of a loop with the given extents. */
  public static List<Index> axes(List<Long> extents) {
    List<Index> axes = new ArrayList<>();
    extents.forEach(extent -> axes.add(of(new Axis(axes.size(), extent))));
    return axes;
  }

  /** The row-major position of {@code coordinates} in an array of the given sizes. */
  public static Index flatten(List<Index> coordinates, List<Long> sizes) {
    Index flat = ZERO;
    for (int d = 0; d < sizes.size(); d++) {
      flat = flat.times(sizes.get(d)).plus(coordinates.get(d));
    }
    return flat;
  }

  /** The inverse of {@link #flatten}. */
  public List<Index> unflatten(List<Long> sizes) {
    Index[] coordinates = new Index[sizes.size()];
    long stride = 1;
    for (int d = sizes.size() - 1; d >= 0; d--) {
      Index above = quotient(stride);
      coordinates[d] = d == 0 && sizes.get(d) > 1 ? above : above.remainder(sizes.get(d));
      stride *= sizes.get(d);
    }
    return List.of(coordinates);
  }

  public long min() {
    long min = constant;
    for (Term term : terms) {
      min += term.coefficient * (term.coefficient > 0 ? term.atom.min() : term.atom.max());
    }
    return min;
  }

  public long max() {
    long max = constant;
    for (Term term : terms) {
      max += term.coefficient * (term.coefficient > 0 ? term.atom.max() : term.atom.min());
    }
    return max;
  }

  /** Whether this always lies in {@code [0, limit)}. */
  public boolean isWithin(long limit) {
    return min() >= 0 && max() < limit;
  }

  public boolean isConstant() {
    return terms.isEmpty();
  }

  /** Whether all atoms are axes. */
  public boolean isAffine() {
    return terms.stream().allMatch(term -> term.atom instanceof Axis);
  }

  /** The coefficient of an axis, not counting its uses inside other atoms. */
  public long stride(int axis) {
    for (Term term : terms) {
      if (term.atom instanceof Axis found && found.number == axis) {
        return term.coefficient;
      }
    }
    return 0;
  }

  /** The value of an index of a single axis, at a position along it. */
  public long valueAt(long position) {
    long value = constant;
    for (int i = 0; i < terms.size(); i++) {
      value +=
          terms.get(i).coefficient
              * switch (terms.get(i).atom) {
                case Axis _ -> position;
                case Quotient quotient ->
                    Math.floorDiv(quotient.dividend.valueAt(position), quotient.divisor);
                case Remainder remainder ->
                    Math.floorMod(remainder.dividend.valueAt(position), remainder.divisor);
                case Dynamic _ ->
                    throw new IllegalStateException(this + " is known only at run time");
              };
    }
    return value;
  }

  /** Visits the atoms, and those inside them. */
  public void forEachAtom(Consumer<Atom> visit) {
    for (Term term : terms) {
      visit.accept(term.atom);
      switch (term.atom) {
        case Quotient quotient -> quotient.dividend.forEachAtom(visit);
        case Remainder remainder -> remainder.dividend.forEachAtom(visit);
        case Axis _, Dynamic _ -> {}
      }
    }
  }

  public Index plus(long addend) {
    return new Index(terms, constant + addend);
  }

  public Index plus(Index other) {
    return sum(other).recombined();
  }

  public Index times(long factor) {
    if (factor == 0) {
      return ZERO;
    }
    if (factor == 1) {
      return this;
    }
    Term[] scaled = new Term[terms.size()];
    Arrays.setAll(scaled, i -> new Term(terms.get(i).atom, terms.get(i).coefficient * factor));
    return new Index(List.of(scaled), constant * factor);
  }

  /** Divides by a positive number, rounding down. */
  public Index quotient(long divisor) {
    Split split = split(divisor);
    Index rest = split.rest;
    long lowest = Math.floorDiv(rest.min(), divisor);
    if (lowest == Math.floorDiv(rest.max(), divisor)) {
      return split.multiples.plus(lowest);
    }
    long factor = rest.separatingFactor(divisor);
    if (factor > 1) {
      return split.multiples.plus(rest.split(factor).multiples.quotient(divisor / factor));
    }
    if (rest.soleAtom() instanceof Quotient inner) {
      return split.multiples.plus(inner.dividend.quotient(inner.divisor * divisor));
    }
    return split.multiples.plus(of(new Quotient(rest, divisor)));
  }

  /** What {@link #quotient} leaves. */
  public Index remainder(long divisor) {
    Index rest = split(divisor).rest;
    long lowest = Math.floorDiv(rest.min(), divisor);
    if (lowest == Math.floorDiv(rest.max(), divisor)) {
      return rest.plus(-lowest * divisor);
    }
    long factor = rest.separatingFactor(divisor);
    if (factor > 1) {
      Split split = rest.split(factor);
      return split.multiples.remainder(divisor / factor).times(factor).sum(split.rest);
    }
    if (rest.soleAtom() instanceof Remainder inner && inner.divisor % divisor == 0) {
      return inner.dividend.remainder(divisor);
    }
    return of(new Remainder(rest, divisor));
  }

  /** This index with its axes and run-time values replaced, simplified again. */
  public Index substitute(Function<Axis, Index> axes, UnaryOperator<NodeValue> values) {
    Index result = of(constant);
    for (Term term : terms) {
      Index replaced =
          switch (term.atom) {
            case Axis axis -> axes.apply(axis);
            case Dynamic d -> of(new Dynamic(values.apply(d.value), d.min, d.max));
            case Quotient q -> q.dividend.substitute(axes, values).quotient(q.divisor);
            case Remainder r -> r.dividend.substitute(axes, values).remainder(r.divisor);
          };
      result = result.sum(replaced.times(term.coefficient));
    }
    // Keeping the old object lets the copies of a body share their indices.
    return result.equals(this) ? this : result.recombined();
  }

  /** {@code multiples * divisor + rest}. */
  private record Split(Index multiples, Index rest) {}

  private Split split(long divisor) {
    List<Term> multiples = new ArrayList<>();
    List<Term> rest = new ArrayList<>();
    for (Term term : terms) {
      if (term.coefficient % divisor == 0) {
        multiples.add(new Term(term.atom, term.coefficient / divisor));
      } else {
        rest.add(term);
      }
    }
    return new Split(
        new Index(List.copyOf(multiples), Math.floorDiv(constant, divisor)),
        new Index(List.copyOf(rest), Math.floorMod(constant, divisor)));
  }

  /** The largest factor f of the divisor with {@code this = f * high + low} and low below f. */
  private long separatingFactor(long divisor) {
    long best = 1;
    for (Term term : terms) {
      long factor = greatestCommonDivisor(Math.abs(term.coefficient), divisor);
      if (factor > best && split(factor).rest.isWithin(factor)) {
        best = factor;
      }
    }
    return best;
  }

  private Object soleAtom() {
    return constant == 0 && terms.size() == 1 && terms.getFirst().coefficient == 1
        ? terms.getFirst().atom
        : this;
  }

  private Index sum(Index other) {
    if (other.terms.isEmpty() || terms.isEmpty()) {
      return new Index(terms.isEmpty() ? other.terms : terms, constant + other.constant);
    }
    List<Term> summed = new ArrayList<>(terms.size() + other.terms.size());
    int next = 0;
    for (Term term : terms) {
      while (next < other.terms.size() && compare(other.terms.get(next).atom, term.atom) < 0) {
        summed.add(other.terms.get(next++));
      }
      if (next < other.terms.size() && compare(other.terms.get(next).atom, term.atom) == 0) {
        long coefficient = term.coefficient + other.terms.get(next++).coefficient;
        if (coefficient != 0) {
          summed.add(new Term(term.atom, coefficient));
        }
      } else {
        summed.add(term);
      }
    }
    summed.addAll(other.terms.subList(next, other.terms.size()));
    return new Index(List.copyOf(summed), constant + other.constant);
  }

  /** Rewrites {@code x / n * n + x % n} to {@code x}, which undoes an {@link #unflatten}. */
  private Index recombined() {
    for (Term term : terms) {
      if (term.atom instanceof Remainder r) {
        Index expanded =
            r.dividend.sum(r.dividend.quotient(r.divisor).times(-r.divisor)).sum(of(r).times(-1));
        Index candidate = sum(expanded.times(term.coefficient));
        if (candidate.divisions() < divisions() - 1) {
          return candidate.recombined();
        }
      }
    }
    return this;
  }

  /** The number of quotients and remainders that evaluating this takes. */
  public int divisions() {
    int count = 0;
    for (Term term : terms) {
      count +=
          switch (term.atom) {
            case Quotient quotient -> 1 + quotient.dividend.divisions();
            case Remainder remainder -> 1 + remainder.dividend.divisions();
            case Axis _, Dynamic _ -> 0;
          };
    }
    return count;
  }

  public static long greatestCommonDivisor(long a, long b) {
    return b == 0 ? a : greatestCommonDivisor(b, a % b);
  }

  /** The order of an index's terms: axes, quotients, remainders, then run-time values. */
  private static int compare(Atom left, Atom right) {
    return switch (left) {
      case Axis a when right instanceof Axis b -> Integer.compare(a.number, b.number);
      case Quotient a when right instanceof Quotient b ->
          compare(a.dividend, a.divisor, b.dividend, b.divisor);
      case Remainder a when right instanceof Remainder b ->
          compare(a.dividend, a.divisor, b.dividend, b.divisor);
      case Dynamic a when right instanceof Dynamic b -> DYNAMIC_ORDER.compare(a, b);
      default -> Integer.compare(kind(left), kind(right));
    };
  }

  private static int compare(Index left, long leftDivisor, Index right, long rightDivisor) {
    int order = Integer.compare(left.terms.size(), right.terms.size());
    for (int i = 0; order == 0 && i < left.terms.size(); i++) {
      Term a = left.terms.get(i);
      Term b = right.terms.get(i);
      order =
          a.coefficient == b.coefficient
              ? compare(a.atom, b.atom)
              : Long.compare(a.coefficient, b.coefficient);
    }
    order = order != 0 ? order : Long.compare(left.constant, right.constant);
    return order != 0 ? order : Long.compare(leftDivisor, rightDivisor);
  }

  private static int kind(Atom atom) {
    return switch (atom) {
      case Axis _ -> 0;
      case Quotient _ -> 1;
      case Remainder _ -> 2;
      case Dynamic _ -> 3;
    };
  }

  private static String describe(Atom atom) {
    return switch (atom) {
      case Axis axis -> "i" + axis.number;
      case Dynamic dynamic -> dynamic.value + "{" + dynamic.min + ".." + dynamic.max + "}";
      case Quotient quotient -> "((" + quotient.dividend + ") / " + quotient.divisor + ")";
      case Remainder remainder -> "((" + remainder.dividend + ") % " + remainder.divisor + ")";
    };
  }

  @Override
  public String toString() {
    List<String> parts = new ArrayList<>();
    terms.forEach(
        t -> parts.add((t.coefficient == 1 ? "" : t.coefficient + "*") + describe(t.atom)));
    if (constant != 0 || parts.isEmpty()) {
      parts.add(Long.toString(constant));
    }
    return String.join(" + ", parts);
  }
}
