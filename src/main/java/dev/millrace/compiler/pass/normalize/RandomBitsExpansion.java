package dev.millrace.compiler.pass.normalize;

import static dev.millrace.hlo.Opcode.ADD;
import static dev.millrace.hlo.Opcode.MULTIPLY;
import static dev.millrace.hlo.Opcode.OR;
import static dev.millrace.hlo.Opcode.SHIFT_LEFT;
import static dev.millrace.hlo.Opcode.SHIFT_RIGHT_LOGICAL;
import static dev.millrace.hlo.Opcode.XOR;
import static dev.millrace.tensor.ElementType.U32;
import static dev.millrace.tensor.ElementType.U64;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayShape;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Writes ThreeFry and Philox as integer arithmetic on an array of counters, with XLA's layout of
 * state and bits.
 *
 * <pre>
 * (next, bits) = rng-bit-generator(state)
 *   =>   bits = reshape(concatenate(rounds(key, counter + iota)))
 *        next = concatenate(key, counter + blocks)
 * </pre>
 */
public final class RandomBitsExpansion {
  public static final Rule RULE =
      Rule.firstOf(
          "random-bits-expansion",
          Rule.of("threefry-call", RandomBitsExpansion::threeFryCall, Opcode.CUSTOM_CALL),
          Rule.of("bit-generator", RandomBitsExpansion::generate, Opcode.RNG_BIT_GENERATOR));

  private static final List<Integer> THREEFRY_ROTATIONS = List.of(13, 15, 26, 6, 17, 29, 16, 24);
  private static final long THREEFRY_PARITY = 0x1BD11BDAL;
  private static final int THREEFRY_GROUPS = 5;
  private static final List<Long> PHILOX_MULTIPLIERS = List.of(0xD2511F53L, 0xCD9E8D57L);
  private static final List<Long> PHILOX_KEY_STEPS = List.of(0x9E3779B9L, 0xBB67AE85L);
  private static final int PHILOX_ROUNDS = 10;

  private final Builder builder;
  private final List<Instruction> state;
  private final ArrayShape bits;

  private RandomBitsExpansion(Instruction generator, Builder builder) {
    Instruction packed = generator.operand(0);
    this.builder = builder;
    this.bits = generator.shape().leaves().getLast();
    this.state =
        Axes.range((int) packed.arrayShape().elementCount()).stream()
            .map(i -> builder.reshape(builder.slice(packed, 0, i, i + 1L), List.of()))
            .toList();
  }

  private static @Nullable Instruction threeFryCall(Instruction call, Builder builder) {
    return CustomCallTarget.of(call) == CustomCallTarget.THREE_FRY
        ? builder.tuple(threeFryRounds(call.operands(), builder))
        : null;
  }

  private static Instruction generate(Instruction generator, Builder builder) {
    var algorithm = generator.attributes(Attributes.RngBits.class).algorithm();
    RandomBitsExpansion expansion = new RandomBitsExpansion(generator, builder);
    if (expansion.bits.elementCount() == 0) {
      return builder.tuple(List.of(generator.operand(0), builder.zeros(expansion.bits)));
    }
    return switch (algorithm) {
      case RNG_THREE_FRY -> expansion.threeFry();
      case RNG_PHILOX, RNG_DEFAULT -> expansion.philox();
    };
  }

  private Instruction threeFry() {
    long count = bits.elementCount();
    if (isWide() || count == 1) {
      List<Instruction> words = threeFryRounds(counters(count));
      return result(join(words.get(0), words.get(1)), count);
    }
    // A block's two words are neighbours along the first even dimension, or else the longest.
    List<Long> sizes = bits.dimensions();
    int split =
        Axes.range(sizes.size()).stream()
            .filter(d -> sizes.get(d) % 2 == 0)
            .findFirst()
            .orElse(sizes.indexOf(Collections.max(sizes)));
    List<Long> halved = Axes.splice(sizes, split, List.of(Math.ceilDiv(sizes.get(split), 2)));
    long blocks = Axes.product(halved);
    return result(
        interleave(threeFryRounds(counters(blocks)), halved, split, sizes.get(split)), blocks);
  }

  private List<Instruction> threeFryRounds(Instruction counters) {
    Instruction key = builder.splat(state.getFirst(), Builder.sizesOf(counters));
    return threeFryRounds(List.of(low(key), high(key), low(counters), high(counters)), builder);
  }

  /** Two random words from two of key and two of counter. */
  private static List<Instruction> threeFryRounds(List<Instruction> words, Builder builder) {
    Instruction parity =
        builder.apply(XOR, builder.apply(XOR, words.get(0), words.get(1)), THREEFRY_PARITY);
    List<Instruction> keys = List.of(words.get(0), words.get(1), parity);
    Instruction x = builder.apply(ADD, words.get(2), keys.get(0));
    Instruction y = builder.apply(ADD, words.get(3), keys.get(1));
    for (int group = 1; group <= THREEFRY_GROUPS; group++) {
      int first = (group - 1) % 2 * 4;
      for (int distance : THREEFRY_ROTATIONS.subList(first, first + 4)) {
        x = builder.apply(ADD, x, y);
        Instruction rotated =
            builder.apply(
                OR,
                builder.apply(SHIFT_LEFT, y, distance),
                builder.apply(SHIFT_RIGHT_LOGICAL, y, Integer.SIZE - distance));
        y = builder.apply(XOR, x, rotated);
      }
      x = builder.apply(ADD, x, keys.get(group % 3));
      y = builder.apply(ADD, y, builder.apply(ADD, keys.get((group + 1) % 3), group));
    }
    return List.of(x, y);
  }

  private Instruction philox() {
    long count = bits.elementCount();
    long blocks = Math.ceilDiv(count, isWide() ? 2 : 4);
    Instruction lower = counters(blocks);
    Instruction upper = upperCounter(lower);
    List<Instruction> words = List.of(low(lower), high(lower), low(upper), high(upper));
    for (int round = 0; round < PHILOX_ROUNDS; round++) {
      words = philoxRound(words, round);
    }
    if (isWide()) {
      words = List.of(join(words.get(0), words.get(1)), join(words.get(2), words.get(3)));
    }
    return result(interleave(words, List.of(blocks), 0, count), blocks);
  }

  private List<Instruction> philoxRound(List<Instruction> words, int round) {
    Instruction first =
        builder.apply(MULTIPLY, builder.convert(words.get(0), U64), PHILOX_MULTIPLIERS.get(0));
    Instruction second =
        builder.apply(MULTIPLY, builder.convert(words.get(2), U64), PHILOX_MULTIPLIERS.get(1));
    Instruction key = state.getFirst();
    return List.of(
        mix(high(second), words.get(1), low(key), round * PHILOX_KEY_STEPS.get(0)),
        low(second),
        mix(high(first), words.get(3), high(key), round * PHILOX_KEY_STEPS.get(1)),
        low(first));
  }

  private Instruction mix(Instruction product, Instruction word, Instruction key, long keyOffset) {
    Instruction roundKey = builder.splat(builder.apply(ADD, key, keyOffset), Builder.sizesOf(word));
    return builder.apply(XOR, builder.apply(XOR, product, word), roundKey);
  }

  /** The upper half of Philox's 128-bit counter. A state of two words starts it at the key. */
  private Instruction upperCounter(Instruction lower) {
    List<Long> sizes = Builder.sizesOf(lower);
    Instruction carry = builder.compare(Direction.LT, lower, builder.splat(state.get(1), sizes));
    Instruction start = builder.splat(state.get(state.size() > 2 ? 2 : 0), sizes);
    return builder.apply(ADD, start, builder.convert(carry, U64));
  }

  private Instruction counters(long blocks) {
    Instruction offsets = builder.iota(ArrayShape.of(U64, blocks), 0);
    return builder.apply(ADD, offsets, builder.splat(state.get(1), List.of(blocks)));
  }

  /** Takes one word from each array in turn along a dimension, up to the given length. */
  private Instruction interleave(
      List<Instruction> words, List<Long> sizes, int dimension, long length) {
    long size = sizes.get(dimension);
    List<Long> column = Axes.splice(sizes, dimension, List.of(size, 1L));
    Instruction stacked =
        builder.concatenate(
            words.stream().map(w -> builder.reshape(w, column)).toList(), dimension + 1);
    Instruction merged =
        builder.reshape(stacked, Axes.splice(sizes, dimension, List.of(size * words.size())));
    return builder.slice(merged, dimension, 0, length);
  }

  private Instruction result(Instruction words, long blocks) {
    Instruction lower = builder.apply(ADD, state.get(1), blocks);
    List<Instruction> next =
        state.size() > 2
            ? List.of(state.getFirst(), lower, upperCounter(lower))
            : List.of(state.getFirst(), lower);
    return builder.tuple(
        List.of(
            builder.concatenate(
                next.stream().map(w -> builder.reshape(w, List.of(1L))).toList(), 0),
            builder.reshape(builder.convert(words, bits.type()), bits.dimensions())));
  }

  private boolean isWide() {
    return bits.type().bits() == Long.SIZE;
  }

  private Instruction low(Instruction wide) {
    return builder.convert(wide, U32);
  }

  private Instruction high(Instruction wide) {
    return low(builder.apply(SHIFT_RIGHT_LOGICAL, wide, Integer.SIZE));
  }

  private Instruction join(Instruction low, Instruction high) {
    Instruction shifted = builder.apply(SHIFT_LEFT, builder.convert(high, U64), Integer.SIZE);
    return builder.apply(OR, builder.convert(low, U64), shifted);
  }
}
