package dev.millrace.compiler.pass.linalg;

import dev.millrace.hlo.CallOptions;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Compiles {@code eigh} of many small real matrices, with the batch across the vector lanes. A few
 * matrices are left to LAPACK, whose signs they then have.
 *
 * <pre>
 * v, w = f32[2048,3,3] eigh(a)   =>   a loop of Jacobi rotations on f32[3,3,2048]
 * </pre>
 */
public final class BatchedEigenExpansion {
  private static final int LARGEST = 8;
  private static final int MIN_BATCH = 128;

  /** Each takes a few hundred instructions. */
  private int expansionsLeft = 256;

  /** A rule with a budget of its own. */
  public static Rule rule() {
    return Rule.of(
        "batched-eigen-expansion", new BatchedEigenExpansion()::rewrite, Opcode.CUSTOM_CALL);
  }

  private @Nullable Instruction rewrite(Instruction call, Builder builder) {
    CustomCallTarget target = CustomCallTarget.of(call);
    if ((target != CustomCallTarget.HERMITIAN_EIGEN && target != CustomCallTarget.JACOBI_EIGEN)
        || !SmallMatrixExpansion.hasCompilableOperands(call)) {
      return null;
    }
    ArrayShape shape = call.operand(0).arrayShape();
    long n = shape.dimensions().getLast();
    long batch = shape.elementCount() / n / n;
    if (n > LARGEST || batch < MIN_BATCH || expansionsLeft == 0) {
      return null;
    }
    expansionsLeft--;
    Instruction matrices =
        builder.transpose(
            builder.reshape(call.operand(0), List.of(batch, n, n)),
            CallOptions.of(call).lower() ? List.of(1, 2, 0) : List.of(2, 1, 0));
    JacobiEigen.Decomposition eigen =
        new JacobiEigen(builder, shape.type(), n, batch).decompose(matrices);
    List<ArrayShape> shapes = call.shape().leaves();
    Instruction vectors =
        builder.reshape(builder.transpose(eigen.vectors(), List.of(2, 0, 1)), shape.dimensions());
    Instruction values =
        builder.reshape(
            builder.transpose(eigen.values(), List.of(1, 0)), shapes.get(1).dimensions());
    if (target == CustomCallTarget.JACOBI_EIGEN) {
      return builder.tuple(List.of(vectors, values));
    }
    Instruction status = builder.convert(eigen.failed(), ElementType.S32);
    return builder.tuple(
        List.of(vectors, values, builder.reshape(status, shapes.get(2).dimensions())));
  }
}
