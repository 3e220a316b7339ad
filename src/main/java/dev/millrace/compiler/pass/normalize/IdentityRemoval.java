package dev.millrace.compiler.pass.normalize;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.rewrite.Rule;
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
  public static final Rule RULE =
      Rule.firstOf(
          "identity-removal",
          Rule.of(
              "copy-removal",
              (it, _) -> it.operand(0),
              Opcode.COPY,
              Opcode.DOMAIN,
              Opcode.ADD_DEPENDENCY),
          Rule.of("annotation-removal", (it, _) -> annotated(it), Opcode.CUSTOM_CALL),
          Rule.of("element-of-tuple", (it, _) -> element(it), Opcode.GET_TUPLE_ELEMENT));

  public static final Rule SAME_SHAPE =
      Rule.of(
          "same-shape",
          (it, _) -> it.shape().equals(it.operand(0).shape()) ? it.operand(0) : null,
          Opcode.BITCAST_CONVERT,
          Opcode.BROADCAST,
          Opcode.CONVERT,
          Opcode.RESHAPE,
          Opcode.SLICE);

  /** Optimization barriers have done their work once nothing optimizes. */
  public static final Rule BARRIERS =
      Rule.of("barrier-removal", (it, _) -> it.operand(0), Opcode.OPT_BARRIER);

  private IdentityRemoval() {}

  private static @Nullable Instruction annotated(Instruction call) {
    return CustomCallTarget.of(call) == CustomCallTarget.IDENTITY ? call.operand(0) : null;
  }

  private static @Nullable Instruction element(Instruction element) {
    return element.operand(0).opcode() == Opcode.TUPLE
        ? element.operand(0).operand(element.attributes(Attributes.TupleIndex.class).index())
        : null;
  }
}
