package dev.millrace.frontend.stablehlo;

import static dev.millrace.hlo.Attributes.None.NONE;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;

/** StableHLO's operations on each element by itself. */
final class ElementwiseOps {
  /** Those that HLO has under the same name, with no attributes. */
  private static final String PLAIN =
      """
      abs add and atan2 cbrt ceil clamp complex cosine count_leading_zeros divide exponential
      exponential_minus_one floor imag is_finite log log_plus_one logistic maximum minimum multiply
      negate not or popcnt power real remainder round_nearest_afz round_nearest_even rsqrt select
      shift_left shift_right_arithmetic shift_right_logical sign sine sqrt subtract tan tanh xor
      """;

  private ElementwiseOps() {}

  static void define(OpTable table) {
    for (String name : PLAIN.strip().split("\\s", -1)) {
      table.one(name, plain(Opcode.valueOf(name.toUpperCase(Locale.ROOT))));
    }
    table.one("convert", op -> op.b().convert(op.onlyArray(), op.resultElement()));
    table.one("compare", ElementwiseOps::compare);
    table.one("bitcast_convert", ElementwiseOps::bitcastConvert);
    table.one("reduce_precision", ElementwiseOps::reducePrecision);
    table.one(
        "map",
        op -> op.b().make(Opcode.MAP, op.arrays(), new Attributes.Call(op.onlyComputation())));
  }

  static Function<OpSite, Instruction> plain(Opcode opcode) {
    return op -> op.b().make(opcode, op.arrays(), NONE);
  }

  private static Instruction compare(OpSite op) {
    List<Instruction> operands = op.arrays(2);
    boolean total =
        op.fields().text("compare_type", "").equals("TOTALORDER")
            && operands.getFirst().arrayShape().type().isFloat();
    Direction direction = op.fields().choice("comparison_direction", "", Direction.class);
    return op.b().make(Opcode.COMPARE, operands, new Attributes.Compare(direction, total));
  }

  private static Instruction reducePrecision(OpSite op) {
    Attributes format =
        new Attributes.ReducePrecision(
            op.fields().dimension("exponent_bits"), op.fields().dimension("mantissa_bits"));
    return op.b().make(Opcode.REDUCE_PRECISION, op.arrays(), format);
  }

  private static Instruction bitcastConvert(OpSite op) {
    Builder b = op.b();
    Instruction operand = op.onlyArray();
    ElementType from = operand.arrayShape().type();
    ElementType to = op.resultElement();
    List<Long> sizes = new ArrayList<>(sizesOf(operand));
    if (from.bits() > to.bits()) {
      sizes.add((long) from.bits() / to.bits());
    } else if (from.bits() < to.bits() && !sizes.isEmpty()) {
      sizes.removeLast();
    }
    // HLO does not take a predicate for a bit.
    Instruction bits = from == ElementType.PRED ? b.convert(operand, ElementType.U1) : operand;
    ElementType target = to == ElementType.PRED ? ElementType.U1 : to;
    return b.convert(b.bitcastConvert(bits, ArrayShape.of(target, sizes)), to);
  }
}
