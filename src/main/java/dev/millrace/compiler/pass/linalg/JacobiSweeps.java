package dev.millrace.compiler.pass.linalg;

import static dev.millrace.hlo.Opcode.ABS;
import static dev.millrace.hlo.Opcode.ADD;
import static dev.millrace.hlo.Opcode.AND;
import static dev.millrace.hlo.Opcode.DIVIDE;
import static dev.millrace.hlo.Opcode.MAXIMUM;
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
import java.util.function.BiFunction;

/**
 * What Jacobi's methods share, on arrays whose last dimension is the batch. Step s of a sweep
 * rotates all the pairs with {@code i + j = s (mod n)} at once. Sweeps go on until every matrix has
 * converged.
 */
record JacobiSweeps(Builder builder, ElementType type, long n, long batch) {
  /** Convergence is quadratic, and takes about ten at most. */
  private static final int MAX_SWEEPS = 40;

  /**
   * For each index, its partner and their rotation. The partner has the same with the other sign.
   */
  record Rotations(
      Instruction partner, Instruction tangent, Instruction cosine, Instruction sine) {}

  /** Matrices divided by a power of two each, to about 1. One that is not finite becomes zero. */
  record Scaled(Instruction matrices, Instruction scale, Instruction isFinite) {}

  /** Gives the next matrices and vectors. */
  interface SweepStep {
    List<Instruction> apply(JacobiSweeps sweeps, Instruction partner, Instruction a, Instruction v);
  }

  Scaled scaled(Instruction given) {
    Instruction largest =
        builder.reduce(MAXIMUM, builder.apply(ABS, given), real(0), List.of(0, 1));
    Instruction isFinite = builder.apply(Opcode.IS_FINITE, largest);
    Instruction scale = powerOfTwoBelow(largest);
    Instruction divided = builder.apply(DIVIDE, given, over(given, scale));
    return new Scaled(builder.select(over(given, isFinite), divided, real(0)), scale, isFinite);
  }

  /** Sweeps from {@code a} and the identity until no matrix is unfinished, and gives both. */
  List<Instruction> run(
      Instruction a,
      BiFunction<JacobiSweeps, Instruction, Instruction> isUnfinished,
      SweepStep step) {
    return builder
        .loop(
            List.of(builder.scalar(S32, 0), a, builder.convert(places(Direction.EQ), type)),
            (inner, state) ->
                inner.apply(
                    AND,
                    inner.compare(Direction.LT, state.getFirst(), MAX_SWEEPS),
                    in(inner).any(isUnfinished.apply(in(inner), state.get(1)), List.of(0))),
            (inner, state) -> in(inner).sweep(state, step))
        .subList(1, 3);
  }

  private List<Instruction> sweep(List<Instruction> state, SweepStep step) {
    List<Instruction> last =
        builder.loop(
            List.of(builder.scalar(S32, 0), state.get(1), state.get(2)),
            (inner, at) -> inner.compare(Direction.LT, at.getFirst(), n),
            (inner, at) ->
                Axes.join(
                    List.of(inner.apply(ADD, at.getFirst(), 1)),
                    step.apply(
                        in(inner), in(inner).partners(at.getFirst()), at.get(1), at.get(2))));
    return List.of(builder.apply(ADD, state.getFirst(), 1), last.get(1), last.get(2));
  }

  private JacobiSweeps in(Builder other) {
    return new JacobiSweeps(other, type, n, batch);
  }

  Instruction indices() {
    return builder.iota(ArrayShape.of(S32, n), 0);
  }

  private Instruction partners(Instruction step) {
    Instruction gap = builder.apply(SUBTRACT, step, indices());
    return builder.select(builder.compare(Direction.LT, gap, 0), builder.apply(ADD, gap, n), gap);
  }

  /** For each symmetric matrix, whether an entry off its diagonal is above so many roundings. */
  Instruction isUnfinished(Instruction a, double roundings) {
    Instruction diagonal = diagonal(a);
    Instruction matters = matters(a, spread(diagonal, 0, 2), spread(diagonal, 1, 2), roundings);
    return any(builder.apply(AND, matters, places(Direction.NE)), List.of(0, 1));
  }

  /**
   * Measuring an entry against its own diagonal entries keeps the digits of small values, and the
   * floor keeps every square far from subnormal numbers.
   */
  private Instruction matters(
      Instruction entry, Instruction first, Instruction second, double roundings) {
    boolean single = type == ElementType.F32;
    Instruction both = builder.apply(ABS, builder.apply(MULTIPLY, first, second));
    Instruction floored = builder.apply(MAXIMUM, both, real(single ? 0x1p-72 : 0x1p-800));
    double weight = (single ? 0x1p48 : 0x1p106) / roundings / roundings;
    return builder.compare(
        Direction.GT, builder.scaled(builder.apply(MULTIPLY, entry, entry), weight), floored);
  }

  /** The rotations that clear each pair's entry, where that is above so many roundings. */
  Rotations rotations(
      Instruction partner, Instruction entry, Instruction diagonal, double roundings) {
    Instruction other = take(diagonal, 0, partner);
    Instruction isPaired = overBatch(builder.compare(Direction.NE, indices(), partner));
    Instruction isFirst = overBatch(builder.compare(Direction.LT, indices(), partner));
    Instruction turns = builder.apply(AND, matters(entry, diagonal, other, roundings), isPaired);
    Instruction tangent = builder.select(turns, tangent(entry, diagonal, other, isFirst), real(0));
    Instruction secant =
        builder.apply(SQRT, builder.apply(ADD, real(1), builder.apply(MULTIPLY, tangent, tangent)));
    Instruction cosine = builder.apply(DIVIDE, real(1), secant);
    return new Rotations(partner, tangent, cosine, builder.apply(MULTIPLY, tangent, cosine));
  }

  Instruction diagonal(Instruction a) {
    return builder.slice(
        builder.reshape(a, List.of(n * n, batch)),
        List.of(
            new Attributes.Slice.Range(0, n * n, n + 1), new Attributes.Slice.Range(0, batch, 1)));
  }

  /** NaN for the matrices that failed. */
  Instruction unless(Instruction failed, Instruction array) {
    return builder.select(over(array, failed), real(Double.NaN), array);
  }

  private Instruction over(Instruction array, Instruction perMatrix) {
    return builder.broadcast(perMatrix, sizesOf(array), List.of(sizesOf(array).size() - 1));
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

  Instruction rotate(Instruction array, int dimension, Rotations rotation) {
    List<Integer> along = List.of(dimension, 2);
    return builder.apply(
        SUBTRACT,
        builder.apply(MULTIPLY, builder.broadcast(rotation.cosine(), sizesOf(array), along), array),
        builder.apply(
            MULTIPLY,
            builder.broadcast(rotation.sine(), sizesOf(array), along),
            take(array, dimension, rotation.partner())));
  }

  /** At {@code [i, k]}, whether value i is the k-th least. */
  Instruction order(Instruction values) {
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
  Instruction arranged(Instruction array, Instruction order) {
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

  Instruction take(Instruction array, int dimension, Instruction indices) {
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

  Instruction any(Instruction conditions, List<Integer> dimensions) {
    return builder.reduce(OR, conditions, builder.scalar(PRED, 0), dimensions);
  }

  /** Compares each entry's row with its column. */
  Instruction places(Direction direction) {
    return builder.compare(direction, positions(0), positions(1));
  }

  private Instruction positions(int dimension) {
    return builder.iota(ArrayShape.of(S32, n, n, batch), dimension);
  }

  Instruction spread(Instruction array, Integer... dimensions) {
    return builder.broadcast(array, List.of(n, n, batch), List.of(dimensions));
  }

  Instruction overRows(Instruction perMatrix) {
    return builder.broadcast(perMatrix, List.of(n, batch), List.of(1));
  }

  private Instruction overBatch(Instruction perRow) {
    return builder.broadcast(perRow, List.of(n, batch), List.of(0));
  }

  Instruction real(double value) {
    return builder.filledWithReal(ArrayShape.of(type), value);
  }
}
