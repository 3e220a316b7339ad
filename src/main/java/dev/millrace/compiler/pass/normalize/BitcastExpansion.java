package dev.millrace.compiler.pass.normalize;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.List;

/**
 * Spells out the one opcode whose value depends on layouts: into storage order, across, and back.
 *
 * <pre>
 * x = f32[2,3]{0,1} ...              t = f32[3,2] transpose(x), dimensions={1,0}
 * y = f32[6]{0} bitcast(x)      =>   y = f32[6] reshape(t)
 * </pre>
 */
public final class BitcastExpansion {
  public static final Rule RULE =
      Rule.of("bitcast-expansion", BitcastExpansion::rewrite, Opcode.BITCAST);

  private BitcastExpansion() {}

  public static Instruction rewrite(Instruction bitcast, Builder builder) {

    ArrayShape from = bitcast.operand(0).arrayShape();
    ArrayShape to = bitcast.arrayShape();
    Instruction stored = builder.transpose(bitcast.operand(0), from.layout().majorToMinor());
    Instruction recast = builder.reshape(recast(stored, to.type(), builder), to.storedDimensions());
    Instruction value = builder.transpose(recast, Axes.inverse(to.layout().majorToMinor()));
    // The copy keeps the layout for a bitcast that reads this one.
    return builder.make(Opcode.COPY, to, List.of(value), Attributes.None.NONE);
  }

  private static Instruction recast(Instruction stored, ElementType type, Builder builder) {
    ArrayShape shape = stored.arrayShape().withoutLayout();
    long count = shape.elementCount();
    long fromBits = shape.type().bits();
    if (shape.type() == type) {
      return stored;
    }
    // A bitcast-convert takes no predicates, and no complex numbers on one side alone.
    if (shape.type() == ElementType.PRED) {
      return recast(builder.convert(stored, ElementType.U8), type, builder);
    }
    if (type == ElementType.PRED) {
      return builder.convert(recast(stored, ElementType.U8, builder), type);
    }
    if (shape.type().isComplex()) {
      return recast(components(stored, builder), type, builder);
    }
    if (type.isComplex()) {
      return complex(recast(stored, type.componentType(), builder), type, builder);
    }

    if (fromBits == type.bits()) {
      return builder.bitcastConvert(stored, shape.withType(type));
    }
    if (fromBits > type.bits()) {
      Instruction flat = builder.reshape(stored, List.of(count));
      return builder.bitcastConvert(flat, ArrayShape.of(type, count, fromBits / type.bits()));
    }
    long ratio = type.bits() / fromBits;
    Instruction grouped = builder.reshape(stored, List.of(count / ratio, ratio));
    return builder.bitcastConvert(grouped, ArrayShape.of(type, count / ratio));
  }

  private static Instruction components(Instruction complex, Builder builder) {
    ArrayShape shape = complex.arrayShape();
    ArrayShape column = ArrayShape.of(shape.type().componentType(), shape.elementCount(), 1);
    List<Instruction> operand = List.of(builder.reshape(complex, column.dimensions()));
    return builder.concatenate(
        List.of(
            builder.make(Opcode.REAL, column, operand, Attributes.None.NONE),
            builder.make(Opcode.IMAG, column, operand, Attributes.None.NONE)),
        1);
  }

  private static Instruction complex(Instruction components, ElementType type, Builder builder) {
    long count = components.arrayShape().elementCount() / 2;
    Instruction pairs = builder.reshape(components, List.of(count, 2L));
    return builder.make(
        Opcode.COMPLEX,
        ArrayShape.of(type, count, 1),
        List.of(builder.slice(pairs, 1, 0, 1), builder.slice(pairs, 1, 1, 2)),
        Attributes.None.NONE);
  }
}
