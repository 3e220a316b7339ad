package dev.millrace.compiler.pass.fft;

import static dev.millrace.hlo.build.Builder.resized;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Precision;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;

/**
 * Builds an unscaled Fourier transform along one dimension, from real arithmetic.
 *
 * <p>Arrays are [outer, parts, length, inner], with one part if they are real and two if complex.
 * The length is a product of small radices. Each stage multiplies by the DFT matrix of one radix,
 * which turns the leading digit of the position into a digit of the frequency, and moves that digit
 * into the inner dimension. So the frequencies come out in order, as in Stockham's algorithm.
 */
record CooleyTukey(Builder builder, boolean inverse) {
  /** A larger radix costs more arithmetic, and a smaller one more passes over the array. */
  private static final int MAX_RADIX = 64;

  /** A prime cannot be split, so it is a radix however large. */
  private static final int MAX_PRIME = 127;

  private static final long MAX_LENGTH = 1 << 20;

  static boolean suits(long length) {
    return length > 0 && length <= MAX_LENGTH && Axes.product(smallPrimes(length)) == length;
  }

  /** A bound on the size of the constants for one transform. */
  static long constantElements(long length) {
    long elements = 0;
    long rest = length;
    for (long radix : radices(length)) {
      elements += 4 * radix * radix + 3 * rest;
      rest /= radix;
    }
    return elements;
  }

  /**
   * Gives the first {@code kept} frequencies, in so many {@code parts}. An input that is shorter
   * than {@code length} continues with zeros.
   */
  Instruction apply(Instruction input, long length, long parts, long kept) {
    List<Long> radices = radices(length);
    long outer = sizesOf(input).getFirst();
    long inner = sizesOf(input).getLast();
    Instruction current = input;
    long rest = length;
    for (long radix : radices.subList(0, radices.size() - 1)) {
      rest /= radix;
      Instruction turned = twiddle(stage(current, radix, rest, 2, radix));
      current = builder.reshape(turned, List.of(outer, 2L, rest, length / rest * inner));
    }
    long done = length / rest;
    long digits = Math.ceilDiv(kept, done);
    Instruction last = stage(current, rest, 1, parts, digits);
    return builder.slice(
        builder.reshape(last, List.of(outer, parts, digits * done, inner)), 2, 0, kept);
  }

  /** From [outer, _, up to radix * rest, inner] to [outer, parts, rest, digits, inner]. */
  private Instruction stage(Instruction input, long radix, long rest, long parts, long digits) {
    List<Long> sizes = sizesOf(input);
    ElementType type = input.arrayShape().type();
    long outer = sizes.getFirst();
    long terms = Math.ceilDiv(sizes.get(2), rest);
    long inner = sizes.getLast();
    Instruction padded =
        builder.pad(input, builder.zeros(ArrayShape.of(type)), 2, 0, terms * rest - sizes.get(2));
    Instruction columns =
        builder.reshape(padded, List.of(outer, sizes.get(1) * terms, rest * inner));
    ArrayLiteral matrix = matrix(ArrayShape.of(type, sizes.get(1), terms, parts, digits), radix);
    Instruction weights =
        builder.reshape(builder.constant(matrix), List.of(sizes.get(1) * terms, parts * digits));
    if (inner > 1) {
      Instruction product = multiply(forEach(outer, weights), columns);
      return builder.transpose(
          builder.reshape(product, List.of(outer, parts, digits, rest, inner)),
          List.of(0, 1, 3, 2, 4));
    }
    // The new digit becomes the innermost dimension, so the dot has to write it there.
    Instruction product =
        rest > 1
            ? multiply(columns, forEach(outer, weights))
            : builder.dot(columns, weights, contraction(List.of(), 0), type);
    return builder.transpose(
        builder.reshape(product, List.of(outer, rest, parts, digits, inner)),
        List.of(0, 2, 1, 3, 4));
  }

  private Instruction forEach(long outer, Instruction matrix) {
    return builder.broadcast(matrix, Axes.join(List.of(outer), sizesOf(matrix)), List.of(1, 2));
  }

  private Instruction multiply(Instruction left, Instruction right) {
    return builder.dot(left, right, contraction(List.of(0), 1), left.arrayShape().type());
  }

  private static Attributes.Dot contraction(List<Integer> batch, int rightDimension) {
    return new Attributes.Dot(batch, List.of(1), batch, List.of(rightDimension), Precision.HIGHEST);
  }

  /** A corner of the DFT matrix in real numbers: [parts, positions, parts, frequencies]. */
  private ArrayLiteral matrix(ArrayShape shape, long radix) {
    ArrayLiteral matrix = ArrayLiteral.allocate(shape);
    long at = 0;
    for (long from = 0; from < shape.dimension(0); from++) {
      for (long j = 0; j < shape.dimension(1); j++) {
        for (long to = 0; to < shape.dimension(2); to++) {
          for (long k = 0; k < shape.dimension(3); k++) {
            matrix.setDouble(at++, rotation(j * k, radix, from, to));
          }
        }
      }
    }
    return matrix;
  }

  /** Turns each element of [outer, 2, rest, radix, inner] by its position times its frequency. */
  private Instruction twiddle(Instruction array) {
    List<Long> sizes = sizesOf(array);
    long radix = sizes.get(3);
    long length = sizes.get(2) * radix;
    ArrayLiteral same = ArrayLiteral.allocate(resized(array, sizes.subList(2, 4)));
    ArrayLiteral other = ArrayLiteral.allocate(resized(array, sizes.subList(1, 4)));
    for (long at = 0; at < length; at++) {
      long steps = (at / radix) * (at % radix);
      same.setDouble(at, rotation(steps, length, 0, 0));
      other.setDouble(at, rotation(steps, length, 1, 0));
      other.setDouble(length + at, rotation(steps, length, 0, 1));
    }
    Instruction cosines = builder.broadcast(builder.constant(same), sizes, List.of(2, 3));
    Instruction sines = builder.broadcast(builder.constant(other), sizes, List.of(1, 2, 3));
    return builder.apply(
        Opcode.ADD,
        builder.apply(Opcode.MULTIPLY, array, cosines),
        builder.apply(Opcode.MULTIPLY, builder.reverse(array, List.of(1)), sines));
  }

  /** How much of one part goes to another in a rotation by {@code steps / length} of a turn. */
  private double rotation(long steps, long length, long fromPart, long toPart) {
    long quarters = 4 * (inverse ? steps : -steps) + (1 + fromPart - toPart) * length;
    return sine(Math.floorMod(quarters, 4 * length), length);
  }

  /** Reflected into the first quadrant, so that it is symmetric, and exact at quarter turns. */
  private static double sine(long angle, long rightAngle) {
    long inHalf = angle % (2 * rightAngle);
    double fraction = (double) Math.min(inHalf, 2 * rightAngle - inHalf) / (double) rightAngle;
    double magnitude = Math.sin(Math.PI / 2 * fraction);
    return angle > 2 * rightAngle ? -magnitude : magnitude;
  }

  /** Few factors of about one size, largest first. */
  private static List<Long> radices(long length) {
    List<Long> radices = new ArrayList<>(List.of(1L));
    for (long reach = MAX_RADIX; reach < length; reach *= MAX_RADIX) {
      radices.add(1L);
    }
    for (long prime : smallPrimes(length).reversed()) {
      long least = Collections.min(radices);
      if (least * prime <= MAX_RADIX) {
        radices.set(radices.indexOf(least), least * prime);
      } else {
        radices.add(prime);
      }
    }
    radices.removeIf(radix -> radix == 1 && length > 1);
    radices.sort(Comparator.reverseOrder());
    return radices;
  }

  /** The prime factors up to {@link #MAX_PRIME}, ascending. */
  private static List<Long> smallPrimes(long length) {
    List<Long> primes = new ArrayList<>();
    long rest = length;
    for (long prime = 2; prime <= MAX_PRIME; prime++) {
      for (; rest % prime == 0; rest /= prime) {
        primes.add(prime);
      }
    }
    return primes;
  }
}
