package dev.millrace.compiler.pass.normalize;

import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Lifting;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;

/**
 * A stable sort by any comparator, as a loop over the stages of a bitonic network. In each stage,
 * position {@code i} meets position {@code i ^ mask}. Every exchange puts the lesser element first,
 * so a length that is no power of two needs no padding.
 */
final class SortingNetwork {
  private SortingNetwork() {}

  /** Sorts along the last dimension. */
  static List<Instruction> sort(List<Instruction> values, Computation comparator, Builder builder) {
    List<Long> sizes = sizesOf(values.getFirst());
    long length = sizes.getLast();
    if (length < 2) {
      return values;
    }
    ElementType index = length <= Integer.MAX_VALUE ? ElementType.S32 : ElementType.S64;
    ArrayLiteral masks = masks(length, index);
    Instruction ranks = builder.iota(ArrayShape.of(index, sizes), sizes.size() - 1);
    List<Instruction> state =
        builder.loop(
            Axes.join(List.of(builder.zeros(ArrayShape.of(index)), ranks), values),
            (b, s) -> b.compare(Direction.LT, s.getFirst(), masks.positions()),
            (b, s) -> {
              Instruction mask =
                  b.dynamicSlice(b.constant(masks), List.of(s.getFirst()), List.of(1L));
              return Axes.join(
                  List.of(b.apply(Opcode.ADD, s.getFirst(), 1)),
                  exchange(s.subList(1, s.size()), b.reshape(mask, List.of()), comparator, b));
            });
    return state.subList(2, state.size());
  }

  private static ArrayLiteral masks(long length, ElementType index) {
    LongStream.Builder masks = LongStream.builder();
    for (long half = 1; half < length; half *= 2) {
      masks.add(2 * half - 1);
      for (long distance = half / 2; distance > 0; distance /= 2) {
        masks.add(distance);
      }
    }
    long[] values = masks.build().toArray();
    return ArrayLiteral.ofLongs(ArrayShape.of(index, values.length), values);
  }

  /** One stage. The first array holds each element's original position, which breaks ties. */
  private static List<Instruction> exchange(
      List<Instruction> mine, Instruction mask, Computation comparator, Builder builder) {
    List<Long> sizes = sizesOf(mine.getFirst());
    List<Long> row = List.of(sizes.getLast());
    Instruction here = builder.iota(Builder.resized(mask, row), 0);
    Instruction across = builder.apply(Opcode.XOR, here, builder.splat(mask, row));
    Instruction partner =
        builder.select(builder.compare(Direction.LT, across, sizes.getLast()), across, here);
    List<Instruction> theirs = mine.stream().map(v -> permute(v, partner, builder)).toList();

    Instruction wasEarlier = builder.compare(Direction.LT, mine.getFirst(), theirs.getFirst());
    List<Instruction> laterThenEarlier = new ArrayList<>();
    for (int i = 1; i < mine.size(); i++) {
      laterThenEarlier.add(builder.select(wasEarlier, theirs.get(i), mine.get(i)));
      laterThenEarlier.add(builder.select(wasEarlier, mine.get(i), theirs.get(i)));
    }
    Instruction overtaken = Lifting.apply(builder, comparator, laterThenEarlier);
    Instruction goesFirst = builder.apply(Opcode.XOR, wasEarlier, overtaken);
    Instruction isFirst =
        builder.broadcast(
            builder.compare(Direction.LT, here, partner), sizes, List.of(sizes.size() - 1));
    Instruction swaps = builder.apply(Opcode.XOR, goesFirst, isFirst);
    return Axes.range(mine.size()).stream()
        .map(i -> builder.select(swaps, theirs.get(i), mine.get(i)))
        .toList();
  }

  private static Instruction permute(Instruction values, Instruction order, Builder builder) {
    int last = values.arrayShape().rank() - 1;
    IndexingDimensions dimensions =
        new IndexingDimensions(
            Axes.range(last), List.of(last), List.of(last), List.of(), List.of(), 1);
    return builder.make(
        Opcode.GATHER,
        values.shape(),
        List.of(values, order),
        new Attributes.Gather(dimensions, Axes.splice(sizesOf(values), last, List.of(1L)), false));
  }
}
