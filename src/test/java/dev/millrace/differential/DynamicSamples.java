package dev.millrace.differential;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Origin;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Single generated instructions whose operands are first cut to random actual sizes. */
final class DynamicSamples {
  private final Dice dice;
  private final List<Instruction> instructions = new ArrayList<>();

  private final Map<Long, Long> sizes = new HashMap<>();

  private DynamicSamples(Dice dice) {
    this.dice = dice;
  }

  static List<Sample> generate(long seed) {
    Sample whole = ModuleGenerator.generate(seed);
    Dice dice = new Dice(seed);
    return whole.instructions().stream()
        .filter(i -> i.opcode().group() != Opcode.Group.STRUCTURE)
        .filter(i -> i.operands().stream().anyMatch(o -> o.arrayShape().rank() > 0))
        .map(i -> new DynamicSamples(dice).shorten(whole.withResults(List.of(i))))
        .toList();
  }

  private Sample shorten(Sample alone) {
    Instruction result = alone.results().getFirst();
    instructions.addAll(alone.instructions().subList(0, alone.instructions().indexOf(result)));
    Instruction dynamic =
        result.withOperands(result.operands().stream().map(this::shorten).toList());
    instructions.add(dynamic);
    Instruction root =
        add(Opcode.TUPLE, TupleShape.of(dynamic.shape()), Attributes.None.NONE, dynamic);
    return new Sample(
        alone.module().withEntry(new Computation("main", instructions, root)), alone.arguments());
  }

  private Instruction shorten(Instruction array) {
    Instruction shortened = array;
    ArrayShape bounds = array.arrayShape();
    for (int d = 0; d < bounds.rank(); d++) {
      if (dice.chance(0.35)) {
        long size = dice.chance(0.1) ? Math.min(1, bounds.dimension(d)) : size(bounds.dimension(d));
        ArrayLiteral value = ArrayLiteral.ofLongs(ArrayShape.of(ElementType.S32), size);
        Instruction constant = add(Opcode.CONSTANT, value.shape(), new Attributes.Constant(value));
        shortened =
            add(
                Opcode.SET_DIMENSION_SIZE,
                bounds,
                new Attributes.Dimension(d),
                shortened,
                constant);
      }
    }
    return shortened;
  }

  /** Dimensions with one bound get one size, since most operations need them to agree. */
  private long size(long bound) {
    return sizes.computeIfAbsent(bound, _ -> dice.between(dice.chance(0.1) ? 0 : bound / 2, bound));
  }

  private Instruction add(
      Opcode opcode, Shape shape, Attributes attributes, Instruction... operands) {
    instructions.add(
        new Instruction("equal", opcode, shape, List.of(operands), attributes, Origin.NONE));
    return instructions.getLast();
  }
}
