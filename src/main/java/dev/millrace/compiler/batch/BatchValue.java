package dev.millrace.compiler.batch;

import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;

/** What stands in a batch for a value of one run. */
sealed interface BatchValue {
  /**
   * One array.
   *
   * @param mapped whether it has a row for each caller, along a new leading axis. If not, all
   *     callers share it as it is.
   */
  record Array(Instruction instruction, boolean mapped) implements BatchValue {
    Instruction row(long row, Builder builder) {
      List<Long> sizes = Builder.sizesOf(instruction);
      return mapped
          ? builder.reshape(
              builder.slice(instruction, 0, row, row + 1), sizes.subList(1, sizes.size()))
          : instruction;
    }

    /** With a row for each caller, repeated if need be. */
    Instruction rows(long size, Builder builder) {
      List<Long> sizes = Builder.sizesOf(instruction);
      return mapped
          ? instruction
          : builder.broadcast(
              instruction, Axes.join(List.of(size), sizes), Axes.range(1, sizes.size() + 1));
    }
  }

  /** A token is an empty one: without effects there is nothing for it to order. */
  record Tuple(List<BatchValue> elements) implements BatchValue {}

  default List<Array> leaves() {
    return switch (this) {
      case Array array -> List.of(array);
      case Tuple tuple -> tuple.elements.stream().flatMap(it -> it.leaves().stream()).toList();
    };
  }

  /** The inverse of {@link #leaves}, for a value nested like {@code shape}. */
  static BatchValue nest(Shape shape, Iterator<Array> leaves) {
    return switch (shape) {
      case ArrayShape _ -> leaves.next();
      case TokenShape _ -> new Tuple(List.of());
      case TupleShape tuple ->
          new Tuple(tuple.elements().stream().map(it -> nest(it, leaves)).toList());
    };
  }

  /** Takes an instruction apart, whose arrays are all mapped or all shared. */
  static BatchValue of(Instruction value, boolean mapped, Builder builder) {
    return switch (value.shape()) {
      case ArrayShape _ -> new Array(value, mapped);
      case TokenShape _ -> new Tuple(List.of());
      case TupleShape _ ->
          new Tuple(builder.unpack(value).stream().map(it -> of(it, mapped, builder)).toList());
    };
  }

  /** Mapped arrays, from the arrays of each row. */
  static List<Array> stack(List<List<Instruction>> rows, Builder builder) {
    List<Array> stacked = new ArrayList<>();
    for (Instruction first : rows.getFirst()) {
      List<Long> oneRow = Axes.join(List.of(1L), Builder.sizesOf(first));
      List<Instruction> pieces =
          rows.stream().map(row -> builder.reshape(row.get(stacked.size()), oneRow)).toList();
      stacked.add(new Array(builder.concatenate(pieces, 0), true));
    }
    return stacked;
  }

  static List<Instruction> instructions(List<Array> arrays) {
    return arrays.stream().map(Array::instruction).toList();
  }

  static List<Boolean> mapping(List<Array> arrays) {
    return arrays.stream().map(Array::mapped).toList();
  }

  /** The arrays, with rows given to those that are to be mapped and are not yet. */
  static List<Instruction> conform(
      List<Array> arrays, List<Boolean> mapping, long size, Builder builder) {
    return IntStream.range(0, arrays.size())
        .mapToObj(
            i -> mapping.get(i) ? arrays.get(i).rows(size, builder) : arrays.get(i).instruction)
        .toList();
  }

  /** Pairs the first instructions with whether each is mapped. */
  static List<Array> arrays(List<Instruction> instructions, List<Boolean> mapping) {
    return IntStream.range(0, mapping.size())
        .mapToObj(i -> new Array(instructions.get(i), mapping.get(i)))
        .toList();
  }
}
