package dev.millrace.compiler.pass.linalg;

import static dev.millrace.hlo.Opcode.ABS;
import static dev.millrace.hlo.Opcode.ADD;
import static dev.millrace.hlo.Opcode.AND;
import static dev.millrace.hlo.Opcode.DIVIDE;
import static dev.millrace.hlo.Opcode.MAXIMUM;
import static dev.millrace.hlo.Opcode.MINIMUM;
import static dev.millrace.hlo.Opcode.MULTIPLY;
import static dev.millrace.hlo.Opcode.NEGATE;
import static dev.millrace.hlo.Opcode.OR;
import static dev.millrace.hlo.Opcode.SQRT;
import static dev.millrace.hlo.Opcode.SUBTRACT;
import static dev.millrace.hlo.build.Builder.sizesOf;
import static dev.millrace.tensor.ElementType.PRED;
import static dev.millrace.tensor.ElementType.S32;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.List;

/**
 * Jacobi's method on symmetric matrices of {@code [n, n, batch]}. Step s of a sweep rotates all the
 * pairs with {@code i + j = s (mod n)} at once. A matrix that has converged is rotated no more, so
 * its result does not depend on the others.
 */
record JacobiEigen(Builder builder, ElementType type, long n, long batch) {
  /** Convergence is quadratic, and takes under ten. */
  private static final int MAX_SWEEPS = 40;

  /** Ascending values, and vectors as columns. Both are NaN where it failed. */
  record Decomposition(Instruction values, Instruction vectors, Instruction failed) {}

  /** Reads the lower triangles. */
  Decomposition decompose(Instruction given) {
    Instruction whole =
        builder.select(places(Direction.GE), given, builder.transpose(given, List.of(1, 0, 2)));
    Instruction largest =
        builder.reduce(MAXIMUM, builder.apply(ABS, whole), real(0), List.of(0, 1));
    Instruction isFinite = builder.apply(Opcode.IS_FINITE, largest);
    Instruction scale = powerOfTwoBelow(largest);
    Instruction scaled =
        builder.select(
            spread(isFinite, 2), builder.apply(DIVIDE, whole, spread(scale, 2)), real(0));
    List<Instruction> last =
        builder.loop(
            List.of(builder.scalar(S32, 0), scaled, builder.convert(places(Direction.EQ), type)),
            (inner, state) -> in(inner).goesOn(state.get(0), state.get(1)),
            (inner, state) -> in(inner).sweep(state));
    Instruction failed =
        builder.apply(OR, builder.apply(Opcode.NOT, isFinite), isUnfinished(last.get(1)));
    Instruction diagonal = diagonal(last.get(1));
    Instruction order = order(diagonal);
    Instruction values = builder.apply(MULTIPLY, arranged(diagonal, order), overRows(scale));
    return new Decomposition(
        builder.select(overRows(failed), real(Double.NaN), values),
        builder.select(spread(failed, 2), real(Double.NaN), arranged(last.get(2), order)),
        failed);
  }

  private JacobiEigen in(Builder other) {
    return new JacobiEigen(other, type, n, batch);
  }

  private Instruction goesOn(Instruction sweeps, Instruction a) {
    return builder.apply(
        AND, builder.compare(Direction.LT, sweeps, MAX_SWEEPS), any(isUnfinished(a), List.of(0)));
  }

  private Instruction isUnfinished(Instruction a) {
    Instruction diagonal = diagonal(a);
    Instruction matters = matters(a, spread(diagonal, 0, 2), spread(diagonal, 1, 2));
    return any(builder.apply(AND, matters, places(Direction.NE)), List.of(0, 1));
  }

  /**
   * Whether an entry is worth a rotation. Measuring it against its own diagonal entries keeps the
   * digits of small eigenvalues, and the floor keeps every square far from subnormal numbers.
   */
  private Instruction matters(Instruction entry, Instruction first, Instruction second) {
    boolean single = type == ElementType.F32;
    Instruction both = builder.apply(ABS, builder.apply(MULTIPLY, first, second));
    Instruction floored = builder.apply(MAXIMUM, both, real(single ? 0x1p-72 : 0x1p-800));
    return builder.compare(
        Direction.GT,
        builder.scaled(builder.apply(MULTIPLY, entry, entry), single ? 0x1p48 : 0x1p106),
        floored);
  }

  private List<Instruction> sweep(List<Instruction> state) {
    List<Instruction> last =
        builder.loop(
            List.of(builder.scalar(S32, 0), state.get(1), state.get(2)),
            (inner, steps) -> inner.compare(Direction.LT, steps.getFirst(), n),
            (inner, steps) -> in(inner).step(steps.get(0), steps.get(1), steps.get(2)));
    return List.of(builder.apply(ADD, state.getFirst(), 1), last.get(1), last.get(2));
  }

  /**
   * Each index computes the rotation of its pair; its partner gets the same with the other sign.
   */
  private List<Instruction> step(Instruction step, Instruction a, Instruction v) {
    Instruction own = builder.iota(ArrayShape.of(S32, n), 0);
    Instruction gap = builder.apply(SUBTRACT, step, own);
    Instruction partner =
        builder.select(builder.compare(Direction.LT, gap, 0), builder.apply(ADD, gap, n), gap);
    Instruction upper =
        builder.apply(
            ADD,
            builder.apply(MULTIPLY, builder.apply(MINIMUM, own, partner), n),
            builder.apply(MAXIMUM, own, partner));
    Instruction entry = take(builder.reshape(a, List.of(n * n, batch)), 0, upper);
    Instruction diagonal = diagonal(a);
    Instruction other = take(diagonal, 0, partner);
    Instruction turns =
        builder.apply(
            AND,
            matters(entry, diagonal, other),
            overBatch(builder.compare(Direction.NE, own, partner)));
    Instruction tangent =
        builder.select(
            turns,
            tangent(entry, diagonal, other, overBatch(builder.compare(Direction.LT, own, partner))),
            real(0));
    Instruction secant =
        builder.apply(SQRT, builder.apply(ADD, real(1), builder.apply(MULTIPLY, tangent, tangent)));
    Instruction cosine = builder.apply(DIVIDE, real(1), secant);
    Instruction sine = builder.apply(MULTIPLY, tangent, cosine);

    Instruction rotated = rotate(rotate(a, 0, partner, cosine, sine), 1, partner, cosine, sine);
    Instruction isPair = builder.compare(Direction.EQ, spread(partner, 0), spread(own, 1));
    Instruction newDiagonal =
        builder.apply(SUBTRACT, diagonal, builder.apply(MULTIPLY, tangent, entry));
    Instruction next =
        builder.select(
            places(Direction.EQ),
            spread(newDiagonal, 0, 2),
            builder.select(isPair, real(0), rotated));
    return List.of(builder.apply(ADD, step, 1), next, rotate(v, 1, partner, cosine, sine));
  }

  /** Of the smaller of the angles that clear an entry. */
  private Instruction tangent(
      Instruction entry, Instruction diagonal, Instruction other, Instruction isFirst) {
    Instruction gap = builder.apply(SUBTRACT, other, diagonal);
    Instruction twice = builder.scaled(entry, 2);
    Instruction squares =
        builder.apply(
            ADD, builder.apply(MULTIPLY, gap, gap), builder.apply(MULTIPLY, twice, twice));
    Instruction ratio =
        builder.apply(
            DIVIDE,
            twice,
            builder.apply(ADD, builder.apply(ABS, gap), builder.apply(SQRT, squares)));
    return builder.select(precedes(diagonal, other, isFirst), ratio, builder.apply(NEGATE, ratio));
  }

  private Instruction rotate(
      Instruction array, int dimension, Instruction partner, Instruction cosine, Instruction sine) {
    return builder.apply(
        SUBTRACT,
        builder.apply(MULTIPLY, spread(cosine, dimension, 2), array),
        builder.apply(MULTIPLY, spread(sine, dimension, 2), take(array, dimension, partner)));
  }

  /** At {@code [i, k]}, whether value i is the k-th least. */
  private Instruction order(Instruction values) {
    Instruction before = precedes(spread(values, 1, 2), spread(values, 0, 2), places(Direction.GT));
    Instruction ranks = builder.sum(builder.convert(before, S32), List.of(1));
    return builder.compare(Direction.EQ, spread(ranks, 0, 2), positions(1));
  }

  private Instruction precedes(Instruction left, Instruction right, Instruction onTie) {
    return builder.select(
        builder.compare(Direction.EQ, left, right),
        onTie,
        builder.compare(Direction.LT, left, right));
  }

  /** Puts the dimension before the batch in order. */
  private Instruction arranged(Instruction array, Instruction order) {
    int from = sizesOf(array).size() - 2;
    List<Long> sizes = Axes.join(sizesOf(array).subList(0, from), sizesOf(order));
    Instruction candidates =
        builder.broadcast(array, sizes, Axes.join(Axes.range(from + 1), List.of(from + 2)));
    Instruction chosen = builder.broadcast(order, sizes, List.of(from, from + 1, from + 2));
    return builder.sum(builder.select(chosen, candidates, real(0)), List.of(from));
  }

  /** A normal number that divides exactly. */
  private Instruction powerOfTwoBelow(Instruction magnitude) {
    boolean single = type == ElementType.F32;
    ArrayShape floats = magnitude.arrayShape();
    Instruction bits =
        builder.bitcastConvert(magnitude, floats.withType(single ? S32 : ElementType.S64));
    Instruction exponent = builder.apply(AND, bits, single ? 0xFFL << 23 : 0x7FFL << 52);
    return builder.bitcastConvert(
        builder.apply(MAXIMUM, exponent, 1L << (single ? 23 : 52)), floats);
  }

  private Instruction diagonal(Instruction a) {
    return builder.slice(
        builder.reshape(a, List.of(n * n, batch)),
        List.of(
            new Attributes.Slice.Range(0, n * n, n + 1), new Attributes.Slice.Range(0, batch, 1)));
  }

  private Instruction take(Instruction array, int dimension, Instruction indices) {
    List<Integer> others = Axes.splice(Axes.range(sizesOf(array).size()), dimension, List.of());
    IndexingDimensions dimensions =
        new IndexingDimensions(
            others, List.of(dimension), List.of(dimension), List.of(), List.of(), 1);
    return builder.make(
        Opcode.GATHER,
        List.of(array, indices),
        new Attributes.Gather(
            dimensions, Axes.splice(sizesOf(array), dimension, List.of(1L)), false));
  }

  private Instruction any(Instruction conditions, List<Integer> dimensions) {
    return builder.reduce(OR, conditions, builder.scalar(PRED, 0), dimensions);
  }

  /** Compares each entry's row with its column. */
  private Instruction places(Direction direction) {
    return builder.compare(direction, positions(0), positions(1));
  }

  private Instruction positions(int dimension) {
    return builder.iota(ArrayShape.of(S32, n, n, batch), dimension);
  }

  private Instruction spread(Instruction array, Integer... dimensions) {
    return builder.broadcast(array, List.of(n, n, batch), List.of(dimensions));
  }

  private Instruction overRows(Instruction perMatrix) {
    return builder.broadcast(perMatrix, List.of(n, batch), List.of(1));
  }

  private Instruction overBatch(Instruction perRow) {
    return builder.broadcast(perRow, List.of(n, batch), List.of(0));
  }

  private Instruction real(double value) {
    return builder.filledWithReal(ArrayShape.of(type), value);
  }
}
