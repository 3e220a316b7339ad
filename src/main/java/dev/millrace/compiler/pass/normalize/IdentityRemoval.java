package dev.millrace.compiler.pass.normalize;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import org.jspecify.annotations.Nullable;

/**
 * Drops instructions that only hand a value on.
 *
 * <pre>
 * t = tuple(a, b)
 * c = copy(t)
 * y = get-tuple-element(c), index=1      =>   b
 * </pre>
 */
public final class IdentityRemoval {
  private IdentityRemoval() {}

  public static boolean concerns(Opcode opcode) {
    return switch (opcode) {
      case COPY, DOMAIN, ADD_DEPENDENCY, CUSTOM_CALL, GET_TUPLE_ELEMENT, OPT_BARRIER -> true;
      default -> false;
    };
  }

  public static @Nullable Instruction rewrite(Instruction instruction, Builder builder) {
    return switch (instruction.opcode()) {
      case COPY, DOMAIN, ADD_DEPENDENCY -> instruction.operand(0);
      case CUSTOM_CALL ->
          CustomCallTarget.of(instruction) == CustomCallTarget.IDENTITY
              ? instruction.operand(0)
              : null;
      case GET_TUPLE_ELEMENT ->
          instruction.operand(0).opcode() == Opcode.TUPLE
              ? builder.element(
                  instruction.operand(0),
                  instruction.attributes(Attributes.TupleIndex.class).index())
              : null;
      default -> null;
    };
  }

  /** Also drops optimization barriers, which have done their work once nothing optimizes. */
  public static @Nullable Instruction rewriteWithBarriers(
      Instruction instruction, Builder builder) {
    return instruction.opcode() == Opcode.OPT_BARRIER
        ? instruction.operand(0)
        : rewrite(instruction, builder);
  }
}
