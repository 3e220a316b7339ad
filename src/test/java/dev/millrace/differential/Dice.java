package dev.millrace.differential;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** The random choices of one module, which favours a few sizes and types so that they meet. */
final class Dice {
  /** No float literal is larger in magnitude. */
  static final int LARGEST_FLOAT = 8;

  private static final List<Double> SPECIALS =
      List.of(Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY, -0.0);

  private final SplittableRandom random;
  private final List<Long> sizes = new ArrayList<>();
  private final List<ElementType> types = new ArrayList<>();
  private final long mostElements;
  private final boolean hasSpecials;
  private final boolean isNetwork;

  Dice(long seed) {
    random = new SplittableRandom(seed);
    int scale = below(10);
    mostElements = scale < 5 ? 600 : scale < 9 ? 12_000 : 300_000;
    int longest = scale < 5 ? 9 : scale < 9 ? 70 : 700;
    for (int i = 0; i < 4; i++) {
      sizes.add(chance(0.3) ? Long.highestOneBit(between(2, longest)) : between(2, longest));
    }
    sizes.add(between(1, 4));
    sizes.add(chance(0.15) ? 0 : between(1, 3));
    if (chance(0.3)) {
      sizes.add(between(longest, mostElements / 2));
    }
    types.addAll(List.of(ElementType.F32, chance(0.5) ? ElementType.F32 : ElementType.S32));
    for (int i = below(4); i > 0; i--) {
      types.add(chance(0.5) ? oneOf(ElementType.values()) : commonType());
    }
    if (chance(0.3)) {
      types.subList(0, types.size() - 1).clear();
    }
    hasSpecials = chance(0.25);
    isNetwork = scale == 9 && chance(0.5);
  }

  private ElementType commonType() {
    return oneOf(
        ElementType.F64,
        ElementType.BF16,
        ElementType.F16,
        ElementType.S32,
        ElementType.U32,
        ElementType.S64,
        ElementType.S8,
        ElementType.PRED);
  }

  boolean isNetwork() {
    return isNetwork;
  }

  long mostElements() {
    return mostElements;
  }

  boolean chance(double probability) {
    return random.nextDouble() < probability;
  }

  int below(int limit) {
    Discarded.unless(limit > 0);
    return random.nextInt(limit);
  }

  long between(long least, long most) {
    Discarded.unless(least <= most);
    return random.nextLong(least, most + 1);
  }

  /** Usually {@code usual}, and otherwise any number in a range. */
  long mostly(long usual, long least, long most) {
    return chance(0.65) ? usual : between(least, most);
  }

  long divisor(long size) {
    return pick(LongStream.rangeClosed(1, size).filter(n -> size % n == 0).boxed().toList());
  }

  <T> T pick(List<T> choices) {
    return choices.get(below(choices.size()));
  }

  @SafeVarargs
  final <T> T oneOf(T... choices) {
    return choices[below(choices.length)];
  }

  List<Integer> subset(int rank) {
    return IntStream.range(0, rank).filter(_ -> chance(0.5)).boxed().toList();
  }

  /** Exactly {@code count} dimensions of a rank, ascending. */
  List<Integer> subset(int rank, int count) {
    return permutation(rank).subList(0, count).stream().sorted().toList();
  }

  List<Integer> permutation(int rank) {
    return shuffled(IntStream.range(0, rank).boxed().toList());
  }

  <T> List<T> shuffled(List<T> values) {
    List<T> copy = new ArrayList<>(values);
    Collections.shuffle(copy, random);
    return List.copyOf(copy);
  }

  ElementType type() {
    return pick(types);
  }

  ElementType indexType() {
    return chance(0.7)
        ? ElementType.S32
        : oneOf(ElementType.S64, ElementType.U32, ElementType.U64, ElementType.S8, ElementType.U8);
  }

  long size() {
    return pick(sizes);
  }

  List<Long> sizes() {
    return sizes(oneOf(0, 1, 1, 2, 2, 2, 2, 3, 3, 4));
  }

  List<Long> sizes(int rank) {
    List<Long> chosen = new ArrayList<>();
    long room = mostElements;
    for (int d = 0; d < rank; d++) {
      long size = size();
      chosen.add(size <= room ? size : between(1, Math.min(room, 3)));
      room /= Math.max(chosen.getLast(), 1);
    }
    return shuffled(chosen);
  }

  ArrayLiteral literal(ArrayShape shape) {
    ArrayLiteral literal = ArrayLiteral.allocate(shape);
    ElementType type = shape.type();
    boolean wide = chance(0.4);
    double specials = hasSpecials && type.isFloat() ? oneOf(0.0, 0.01, 0.2) : 0;
    for (long i = 0; i < literal.positions(); i++) {
      if (type.isComplex()) {
        literal.setDouble(i, (double) between(-LARGEST_FLOAT / 2, LARGEST_FLOAT / 2));
      } else if (type.isFloat()) {
        literal.setDouble(
            i, chance(specials) ? pick(SPECIALS) : (double) between(-LARGEST_FLOAT, LARGEST_FLOAT));
      } else {
        literal.setLong(i, wide ? wideInteger(type) : between(type.isSigned() ? -4 : 0, 9));
      }
    }
    return literal;
  }

  private long wideInteger(ElementType type) {
    long top = 1L << (type.bits() - 1);
    return chance(0.6) ? random.nextLong() : oneOf(0L, 1L, -1L, top, top - 1, (long) type.bits());
  }
}
