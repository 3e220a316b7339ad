package dev.millrace.compiler.diagnose;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The shadow of a value: for each element, the number of the instruction that is to blame for it.
 * Where several meet, the least wins. An array with dynamic sizes has one mark for all elements.
 */
final class BlameMarks {
  static final long CLEAN = Integer.MAX_VALUE;

  private static final ArrayShape ONE = ArrayShape.of(ElementType.S32);

  private final Builder builder;

  BlameMarks(Builder builder) {
    this.builder = builder;
  }

  static Shape shapeFor(Shape value) {
    if (value instanceof TupleShape(List<Shape> elements)) {
      return new TupleShape(elements.stream().map(BlameMarks::shapeFor).toList());
    }
    return value instanceof ArrayShape array && !isDynamic(array)
        ? ArrayShape.of(ElementType.S32, array.dimensions())
        : ONE;
  }

  static boolean isDynamic(Shape shape) {
    return shape.leaves().stream()
        .anyMatch(array -> IntStream.range(0, array.rank()).anyMatch(array::isOpen));
  }

  Instruction clean(Shape value) {
    return everywhere(builder.filled(ONE, CLEAN), value);
  }

  /** The least of all marks, as a scalar. */
  Instruction least(Instruction marks) {
    return marks.shape() instanceof TupleShape
        ? least(builder.unpack(marks).stream().map(this::least).toList())
        : leastAlong(marks, Axes.range(marks.arrayShape().rank()));
  }

  /**
   * What each element of an instruction's result has from its operands.
   *
   * @param marks those of its operands
   */
  Instruction inherited(Instruction value, List<Instruction> marks) {
    Opcode opcode = value.opcode();
    if (opcode == Opcode.TUPLE) {
      return builder.tuple(marks);
    }
    if (value.attributes() instanceof Attributes.TupleIndex(int index)) {
      return builder.element(marks.getFirst(), index);
    }
    if (opcode == Opcode.OPT_BARRIER) {
      return marks.getFirst();
    }
    if (isDynamic(value.shape())
        || value.operands().stream().anyMatch(operand -> isDynamic(operand.shape()))) {
      return mixed(value, marks);
    }
    return switch (opcode) {
      case SELECT -> builder.select(value.operand(0), marks.get(1), marks.get(2));
      case BROADCAST, COPY, DYNAMIC_SLICE, GATHER, RESHAPE, REVERSE, SLICE, TRANSPOSE ->
          moved(value, marks.subList(0, 1));
      case DYNAMIC_UPDATE_SLICE, PAD -> moved(value, marks.subList(0, 2));
      case CONCATENATE -> moved(value, marks);
      case REDUCE -> reduced(value, marks);
      case DOT -> multiplied(value, marks);
      default -> value.isElementwise() ? least(marks) : mixed(value, marks);
    };
  }

  private Instruction moved(Instruction value, List<Instruction> marksOfData) {
    List<Instruction> operands = new ArrayList<>(marksOfData);
    operands.addAll(value.operands().subList(operands.size(), value.operands().size()));
    return builder.make(value.opcode(), shapeFor(value.shape()), operands, value.attributes());
  }

  private Instruction reduced(Instruction reduce, List<Instruction> marks) {
    int count = marks.size() / 2;
    List<Integer> dimensions = reduce.attributes(Attributes.Reduce.class).dimensions();
    List<Instruction> parts = new ArrayList<>(marks.subList(count, marks.size()));
    parts.add(leastAlong(least(marks.subList(0, count)), dimensions));
    return everywhere(least(parts), reduce.shape());
  }

  private Instruction multiplied(Instruction product, List<Instruction> marks) {
    Attributes.Dot dot = product.attributes(Attributes.Dot.class);
    List<Long> sizes = Builder.sizesOf(product);
    int afterLeft = marks.getFirst().arrayShape().rank() - dot.lhsContracting().size();
    return least(
        List.of(
            ofFactor(
                marks.get(0), dot.lhsBatch(), dot.lhsContracting(), dot.lhsBatch().size(), sizes),
            ofFactor(marks.get(1), dot.rhsBatch(), dot.rhsContracting(), afterLeft, sizes)));
  }

  /** {@code firstFree} is where the factor's free dimensions start in the product. */
  private Instruction ofFactor(
      Instruction marks,
      List<Integer> batch,
      List<Integer> contracting,
      int firstFree,
      List<Long> sizes) {
    List<Integer> places = new ArrayList<>();
    int free = firstFree;
    for (int dimension = 0; dimension < marks.arrayShape().rank(); dimension++) {
      if (!contracting.contains(dimension)) {
        places.add(batch.contains(dimension) ? batch.indexOf(dimension) : free++);
      }
    }
    return builder.broadcast(leastAlong(marks, Axes.sorted(contracting)), sizes, places);
  }

  /** Any element may have come from any other. */
  private Instruction mixed(Instruction value, List<Instruction> marks) {
    return everywhere(least(marks.stream().map(this::least).toList()), value.shape());
  }

  private Instruction everywhere(Instruction marks, Shape value) {
    if (value instanceof TupleShape(List<Shape> elements)) {
      return builder.tuple(elements.stream().map(it -> everywhere(marks, it)).toList());
    }
    return marks.arrayShape().rank() == 0
        ? builder.splat(marks, shapeFor(value).asArray().dimensions())
        : marks;
  }

  private Instruction least(List<Instruction> marks) {
    return marks.stream()
        .reduce((a, b) -> builder.apply(Opcode.MINIMUM, a, b))
        .orElseGet(() -> builder.filled(ONE, CLEAN));
  }

  private Instruction leastAlong(Instruction marks, List<Integer> dimensions) {
    return dimensions.isEmpty()
        ? marks
        : builder.reduce(Opcode.MINIMUM, marks, builder.filled(ONE, CLEAN), dimensions);
  }
}
