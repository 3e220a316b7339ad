package dev.millrace.hlo.expand;

import static dev.millrace.hlo.Attributes.None.NONE;
import static dev.millrace.hlo.Opcode.CONVERT;
import static dev.millrace.hlo.Opcode.COPY;
import static dev.millrace.hlo.Opcode.TUPLE;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Origin;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import tools.jackson.core.JacksonException;

/**
 * An instruction as a program has it, in any form, that is read as several others. Nothing has been
 * verified yet, so whatever does not fit is reported as this instruction's fault.
 *
 * @param builder has the instruction's name and origin
 * @param spelling need not be an {@link Opcode}'s
 */
public record Written(Builder builder, String spelling, Shape shape, List<Instruction> operands) {
  /** Builds what stands for it, as in {@code expand(new ScaledDot(dot)::expand)}. */
  public Instruction expand(Function<Written, Instruction> expansion) {
    try {
      return expansion.apply(this);
    } catch (HloException placed) {
      throw placed;
    } catch (MillraceException e) {
      throw refusal(e.fault(), String.valueOf(e.getMessage()));
    } catch (JacksonException e) {
      throw refusal(
          Fault.HLO_INVALID, "its backend_config is unreadable: " + e.getOriginalMessage());
    }
  }

  /** The operands, which must be so many arrays of fixed size. */
  List<Instruction> arrays(int least, int most) {
    int count = operands().size();
    require(
        count >= least
            && count <= most
            && operands().stream().allMatch(operand -> operand.shape() instanceof ArrayShape),
        "it takes "
            + (most == 1 ? "one array" : (least == most ? "" : least + " to ") + most + " arrays"));
    if (operands().stream().anyMatch(array -> !array.arrayShape().dynamicDimensions().isEmpty())) {
      throw refusal(Fault.UNSUPPORTED, "it cannot take dynamic dimensions");
    }
    return operands();
  }

  /** One of the arrays that the instruction declares. */
  ArrayShape result(int index) {
    List<Shape> parts = shape instanceof TupleShape tuple ? tuple.elements() : List.of(shape);
    require(
        index < parts.size() && parts.get(index) instanceof ArrayShape,
        "it must give an array as result " + index);
    return parts.get(index).asArray();
  }

  /** The declared result: these values in its types, then zeros for workspace and status. */
  Instruction finish(List<Instruction> values) {
    int count = shape() instanceof TupleShape tuple ? tuple.elements().size() : 1;
    require(count >= values.size(), "it must give " + values.size() + " arrays");
    List<Instruction> parts = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      ArrayShape part = result(i);
      if (i >= values.size()) {
        parts.add(builder.make(COPY, part, List.of(builder.filledWithReal(part, 0)), NONE));
        continue;
      }
      require(
          sizesOf(values.get(i)).equals(part.dimensions()),
          "result " + i + " has dimensions " + sizesOf(values.get(i)) + ", not those of " + part);
      parts.add(builder.make(CONVERT, part, List.of(values.get(i)), NONE));
    }
    return shape() instanceof TupleShape
        ? builder.make(TUPLE, shape, parts, NONE)
        : parts.getFirst();
  }

  /** A value that must have the declared shape. */
  Instruction declared(Instruction value) {
    require(value.shape().matches(shape()), "it gives " + value.shape() + ", not " + shape());
    return value;
  }

  /** The type that libraries compute in: narrow floats are rounded once, at the end. */
  ElementType workingType() {
    ElementType type = result(0).type();
    return type.isFloat() && type.bits() < Float.SIZE ? ElementType.F32 : type;
  }

  void require(boolean condition, String message) {
    if (!condition) {
      throw refusal(Fault.HLO_INVALID, message);
    }
  }

  HloException refusal(Fault fault, String message) {
    Origin at = builder.origin();
    return new HloException(
        fault, spelling + " '" + builder.name() + "': " + message, at.line(), at.column());
  }
}
