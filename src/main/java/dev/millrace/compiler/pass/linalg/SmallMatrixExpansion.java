package dev.millrace.compiler.pass.linalg;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.CallOptions;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Writes out Cholesky, LU and triangular solves of small real matrices, as arithmetic on each entry
 * across the batch. They then stay on the device, and inside a compiled loop. It follows the
 * evaluator's steps in f64, so that the same matrices fail, and in the same way.
 *
 * <pre>
 * l = f32[100,2,2] cholesky(a)   =>   l00 = sqrt(a00), l10 = a10 / l00, l11 = sqrt(a11 - l10 * l10)
 * </pre>
 */
public final class SmallMatrixExpansion {

  private static final int LARGEST = 8;

  /** A matrix of size n takes up to about 3 n^3 instructions. */
  private long cubesLeft = 40_000;

  /** A rule with a budget of its own. */
  public static Rule rule() {
    return Rule.of(
        "small-matrix-expansion",
        new SmallMatrixExpansion()::rewrite,
        Opcode.CHOLESKY,
        Opcode.TRIANGULAR_SOLVE,
        Opcode.CUSTOM_CALL);
  }

  private @Nullable Instruction rewrite(Instruction instruction, Builder builder) {
    Function<SmallMatrices, Instruction> expansion = expansion(instruction);
    if (expansion == null || !suits(instruction)) {
      return null;
    }
    ArrayShape shape = instruction.operand(0).arrayShape();
    long cube = size(shape) * size(shape) * size(shape);
    if (!hasCompilableOperands(instruction) || cube > cubesLeft) {
      return null;
    }
    cubesLeft -= cube;
    return expansion.apply(new SmallMatrices(shape, builder));
  }

  /** Matrices of other types, and empty ones, are left to the evaluator at any size. */
  static boolean hasCompilableOperands(Instruction instruction) {
    ElementType type = instruction.operand(0).arrayShape().type();
    return (type == ElementType.F32 || type == ElementType.F64)
        && instruction.operands().stream().allMatch(it -> it.arrayShape().elementCount() > 0);
  }

  /** Whether the routine and the size are for this pass. */
  static boolean suits(Instruction instruction) {
    return expansion(instruction) != null && size(instruction.operand(0).arrayShape()) <= LARGEST;
  }

  private static long size(ArrayShape matrices) {
    return Math.max(
        matrices.dimension(matrices.rank() - 1), matrices.dimension(matrices.rank() - 2));
  }

  private static @Nullable Function<SmallMatrices, Instruction> expansion(Instruction instruction) {
    if (instruction.attributes() instanceof Attributes.Cholesky(boolean lower)) {
      return matrices -> matrices.choleskyOrNaN(instruction.operand(0), lower);
    }
    if (instruction.attributes() instanceof Attributes.TriangularSolve solve) {
      return matrices -> matrices.solve(instruction.operand(0), instruction.operand(1), solve);
    }
    if (instruction.opcode() != Opcode.CUSTOM_CALL) {
      return null;
    }
    CallOptions options = CallOptions.of(instruction);
    return switch (CustomCallTarget.of(instruction)) {
      case CHOLESKY ->
          matrices -> matrices.choleskyWithStatus(instruction.operand(0), options.lower());
      case LU -> matrices -> matrices.lu(instruction.operand(0));
      case TRIANGULAR_SOLVE ->
          instruction.operands().size() > 2
              ? null
              : matrices ->
                  matrices.solve(
                      instruction.operand(0), instruction.operand(1), options.triangularSolve());
      default -> null;
    };
  }
}
