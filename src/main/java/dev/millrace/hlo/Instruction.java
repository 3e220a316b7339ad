package dev.millrace.hlo;

import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Shape;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * One node of a computation's graph. Equality is identity. The name is the user's text and need not
 * be unique after a rewrite.
 */
public final class Instruction {
  private static final AtomicInteger created = new AtomicInteger();

  private final int serial = created.getAndIncrement();
  private final String name;
  private final Opcode opcode;
  private final Shape shape;
  private final List<Instruction> operands;
  private final Attributes attributes;
  private final Origin origin;

  public Instruction(
      String name,
      Opcode opcode,
      Shape shape,
      List<Instruction> operands,
      Attributes attributes,
      Origin origin) {
    this.name = name;
    this.opcode = opcode;
    this.shape = shape;
    this.operands = List.copyOf(operands);
    this.attributes = attributes;
    this.origin = origin;
  }

  public String name() {
    return name;
  }

  public Opcode opcode() {
    return opcode;
  }

  public Shape shape() {
    return shape;
  }

  /** The shape, which the caller knows to be an array. */
  public ArrayShape arrayShape() {
    return shape.asArray();
  }

  public List<Instruction> operands() {
    return operands;
  }

  public Instruction operand(int index) {
    return operands.get(index);
  }

  public Attributes attributes() {
    return attributes;
  }

  /** The attributes, whose kind the caller knows from the opcode. */
  public <A extends Attributes> A attributes(Class<A> kind) {
    return kind.cast(attributes);
  }

  public Origin origin() {
    return origin;
  }

  /** Whether this, or anything it calls, must run exactly once and in order. */
  public boolean hasEffect() {
    return opcode.hasEffect()
        || Callback.is(this)
        || attributes.computations().stream().anyMatch(Computation::hasEffect);
  }

  /** True of the elementwise opcodes, and of a bitcast-convert that keeps the width. */
  public boolean isElementwise() {
    return opcode.isElementwise()
        || (opcode == Opcode.BITCAST_CONVERT
            && arrayShape().rank() == operand(0).arrayShape().rank());
  }

  /** Not for complex numbers: their order and their products' rounding favour one side. */
  public boolean commutes() {
    return switch (opcode) {
      case ADD, MULTIPLY, MAXIMUM, MINIMUM, AND, OR, XOR -> !arrayShape().type().isComplex();
      default -> false;
    };
  }

  public Instruction withOperands(List<Instruction> newOperands) {
    return newOperands.equals(operands)
        ? this
        : new Instruction(name, opcode, shape, newOperands, attributes, origin);
  }

  public Instruction withAttributes(Attributes newAttributes) {
    return newAttributes.equals(attributes)
        ? this
        : new Instruction(name, opcode, shape, operands, newAttributes, origin);
  }

  public Instruction withShape(Shape newShape) {
    return newShape.equals(shape)
        ? this
        : new Instruction(name, opcode, newShape, operands, attributes, origin);
  }

  public Instruction withOrigin(Origin newOrigin) {
    return new Instruction(name, opcode, shape, operands, attributes, newOrigin);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return this == other;
  }

  /** Neighbours get neighbouring buckets, so a sweep over a large module stays in the cache. */
  @Override
  public int hashCode() {
    return serial;
  }

  @Override
  public String toString() {
    return name + " = " + shape + " " + opcode;
  }
}
