package dev.millrace.compiler.pass.simplify;

import static dev.millrace.hlo.build.Builder.dimensionsOf;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Pad.Padding;
import dev.millrace.hlo.Attributes.Slice.Range;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.Constants;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Lets a slice read from where its elements came, and drops cuts and joins that change nothing.
 *
 * <pre>
 * slice(concatenate(a, b)) that lies in b      =>   slice(b)
 * slice(pad(x)) that lies in x                 =>   slice(x)
 * dynamic-slice(x, constant(2))                =>   slice(x)
 * </pre>
 */
public final class SliceSimplification {
  public static final Rule RULE =
      Rule.firstOf(
          "slice-simplification",
          Rule.of("slice-at-its-source", SliceSimplification::slice, Opcode.SLICE),
          Rule.of("known-dynamic-slice", SliceSimplification::dynamicSlice, Opcode.DYNAMIC_SLICE),
          Rule.of(
              "whole-update",
              (it, _) -> it.operand(1).shape().equals(it.shape()) ? it.operand(1) : null,
              Opcode.DYNAMIC_UPDATE_SLICE),
          Rule.of("adjacent-slices", SliceSimplification::concatenate, Opcode.CONCATENATE),
          Rule.of("cropping-pad", SliceSimplification::pad, Opcode.PAD));

  /** Each slice of a concatenate searches its pieces, which must not take quadratic time. */
  private static final int MAX_PIECES = 256;

  private SliceSimplification() {}

  private static @Nullable Instruction slice(Instruction slice, Builder builder) {
    Instruction operand = slice.operand(0);
    List<Range> ranges = rangesOf(slice);

    return switch (operand.opcode()) {
      case SLICE -> {
        List<Range> inner = rangesOf(operand);
        yield builder.slice(
            operand.operand(0),
            Axes.range(ranges.size()).stream()
                .map(d -> compose(inner.get(d), ranges.get(d), sizesOf(slice).get(d)))
                .toList());
      }
      case BROADCAST ->
          builder.broadcast(
              builder.slice(operand.operand(0), Axes.pick(ranges, dimensionsOf(operand))),
              sizesOf(slice),
              dimensionsOf(operand));
      case CONCATENATE -> sliceOfConcatenate(operand, ranges, builder);
      case PAD -> sliceOfPad(operand, ranges, builder);
      default -> null;
    };
  }

  private static Range compose(Range inner, Range outer, long size) {
    long start = inner.start() + outer.start() * inner.stride();
    long stride = size == 1 ? 1 : inner.stride() * outer.stride();
    return new Range(start, start + (size - 1) * stride + 1, stride);
  }

  private static @Nullable Instruction sliceOfConcatenate(
      Instruction concatenate, List<Range> ranges, Builder builder) {
    if (concatenate.operands().size() > MAX_PIECES) {
      return null;
    }
    int joined = concatenate.attributes(Attributes.Dimension.class).dimension();
    long offset = 0;
    for (Instruction piece : concatenate.operands()) {
      Range within = within(ranges.get(joined), offset, sizesOf(piece).get(joined));
      if (within != null) {
        return builder.slice(piece, Axes.splice(ranges, joined, List.of(within)));
      }
      offset += sizesOf(piece).get(joined);
    }
    return null;
  }

  private static @Nullable Instruction sliceOfPad(
      Instruction pad, List<Range> ranges, Builder builder) {
    List<Range> unpadded = new ArrayList<>();
    for (Padding padding : paddingsOf(pad)) {
      int d = unpadded.size();
      Range within = within(ranges.get(d), padding.low(), sizesOf(pad.operand(0)).get(d));
      if (within == null || padding.interior() != 0) {
        return null;
      }
      unpadded.add(within);
    }
    return builder.slice(pad.operand(0), unpadded);
  }

  /** The range relative to a piece that starts at {@code offset}, if it lies inside that piece. */
  private static @Nullable Range within(Range range, long offset, long size) {
    return range.start() >= offset && range.limit() <= offset + size
        ? new Range(range.start() - offset, range.limit() - offset, range.stride())
        : null;
  }

  private static @Nullable Instruction dynamicSlice(Instruction slice, Builder builder) {
    Instruction operand = slice.operand(0);
    if (operand.opcode() == Opcode.BROADCAST && dimensionsOf(operand).isEmpty()) {
      return builder.splat(operand.operand(0), sizesOf(slice));
    }
    if (slice.operands().size() != 1 + sizesOf(slice).size()) {
      return null;
    }
    List<Range> ranges = new ArrayList<>();
    for (long size : sizesOf(slice)) {
      long room = sizesOf(operand).get(ranges.size()) - size;
      BigInteger index =
          room == 0 ? BigInteger.ZERO : Constants.integer(slice.operand(1 + ranges.size()));
      if (index == null) {
        return null;
      }
      long start = index.max(BigInteger.ZERO).min(BigInteger.valueOf(room)).longValue();
      ranges.add(new Range(start, start + size, 1));
    }
    return builder.slice(operand, ranges);
  }

  private static @Nullable Instruction concatenate(Instruction concatenate, Builder builder) {
    List<Instruction> pieces = concatenate.operands();
    int joined = concatenate.attributes(Attributes.Dimension.class).dimension();
    if (pieces.size() == 1) {
      return pieces.getFirst();
    }
    Instruction first = pieces.getFirst();
    if (first.opcode() != Opcode.SLICE) {
      return null;
    }
    List<Range> ranges = rangesOf(first);
    long start = ranges.get(joined).start();
    long end = start;
    for (Instruction piece : pieces) {
      Range adjacent = new Range(end, end + sizesOf(piece).get(joined), 1);
      if (piece.opcode() != Opcode.SLICE
          || !piece.operand(0).equals(first.operand(0))
          || !rangesOf(piece).equals(Axes.splice(ranges, joined, List.of(adjacent)))) {
        return null;
      }
      end = adjacent.limit();
    }
    return builder.slice(
        first.operand(0), Axes.splice(ranges, joined, List.of(new Range(start, end, 1))));
  }

  /** A pad that only crops is a slice. */
  private static @Nullable Instruction pad(Instruction pad, Builder builder) {
    List<Range> ranges = new ArrayList<>();
    for (Padding padding : paddingsOf(pad)) {
      if (padding.low() > 0 || padding.high() > 0 || padding.interior() != 0) {
        return null;
      }
      ranges.add(new Range(-padding.low(), sizesOf(pad).get(ranges.size()) - padding.low(), 1));
    }
    return builder.slice(pad.operand(0), ranges);
  }

  private static List<Range> rangesOf(Instruction slice) {
    return slice.attributes(Attributes.Slice.class).ranges();
  }

  private static List<Padding> paddingsOf(Instruction pad) {
    return pad.attributes(Attributes.Pad.class).paddings();
  }
}
