package dev.millrace.compiler.pass.linalg;

import dev.millrace.hlo.Axes;
import dev.millrace.hlo.CallOptions;
import dev.millrace.hlo.CallOptions.SingularVectors;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Compiles {@code eigh} and SVD of many small real matrices, with the batch across the vector
 * lanes. A few matrices are left to LAPACK, whose signs they then have.
 *
 * <pre>
 * v, w = f32[2048,3,3] eigh(a)   =>   a loop of Jacobi rotations on f32[3,3,2048]
 * </pre>
 */
public final class JacobiExpansion {
  private static final int LARGEST = 8;
  private static final int MIN_BATCH = 128;

  /** Each takes a few hundred instructions. */
  private int expansionsLeft = 128;

  /** A rule with a budget of its own. */
  public static Rule rule() {
    return Rule.of("jacobi-expansion", new JacobiExpansion()::rewrite, Opcode.CUSTOM_CALL);
  }

  private @Nullable Instruction rewrite(Instruction call, Builder builder) {
    CustomCallTarget target = CustomCallTarget.of(call);
    boolean isEigen =
        target == CustomCallTarget.HERMITIAN_EIGEN || target == CustomCallTarget.JACOBI_EIGEN;
    boolean isSvd =
        target == CustomCallTarget.SVD
            || (target == CustomCallTarget.JACOBI_SVD && !CallOptions.of(call).isSet("transposed"));
    if (!(isEigen || isSvd) || !SmallMatrixExpansion.hasCompilableOperands(call)) {
      return null;
    }
    ArrayShape shape = call.operand(0).arrayShape();
    long m = shape.dimension(shape.rank() - 2);
    long n = shape.dimensions().getLast();
    long batch = shape.elementCount() / m / n;
    if (Math.max(m, n) > LARGEST || batch < MIN_BATCH || expansionsLeft == 0) {
      return null;
    }
    expansionsLeft--;
    JacobiSweeps sweeps = new JacobiSweeps(builder, shape.type(), Math.min(m, n), batch);
    boolean isTurned = isEigen ? !CallOptions.of(call).lower() : m < n;
    Instruction matrices =
        builder.transpose(
            builder.reshape(call.operand(0), List.of(batch, m, n)),
            isTurned ? List.of(2, 1, 0) : List.of(1, 2, 0));
    return isEigen ? eigen(call, sweeps, matrices) : svd(call, sweeps, matrices, isTurned);
  }

  private static Instruction eigen(Instruction call, JacobiSweeps sweeps, Instruction matrices) {
    Builder builder = sweeps.builder();
    JacobiEigen eigen = JacobiEigen.of(sweeps, matrices);
    List<Instruction> parts =
        List.of(eigen.vectors(), eigen.values(), builder.convert(eigen.failed(), ElementType.S32));
    List<Instruction> results = new ArrayList<>();
    for (ArrayShape shape : call.shape().leaves()) {
      results.add(batchFirst(parts.get(results.size()), shape, builder));
    }
    return builder.tuple(results);
  }

  private static Instruction svd(
      Instruction call, JacobiSweeps sweeps, Instruction matrices, boolean isTurned) {
    Builder builder = sweeps.builder();
    CallOptions options = CallOptions.of(call);
    List<ArrayShape> shapes = call.shape().leaves();
    JacobiSvd svd = JacobiSvd.of(sweeps, matrices);
    List<Instruction> results = new ArrayList<>(shapes.stream().map(builder::zeros).toList());
    results.set(1, batchFirst(svd.values(), shapes.get(1), builder));
    results.set(
        4, batchFirst(builder.convert(svd.failed(), ElementType.S32), shapes.get(4), builder));
    if (options.singularVectors() != SingularVectors.NONE) {
      boolean isFull = options.singularVectors() == SingularVectors.FULL;
      Instruction tall = svd.left(isFull ? Builder.sizesOf(matrices).getFirst() : sweeps.n());
      Instruction right = isTurned ? tall : svd.right();
      if (CustomCallTarget.of(call) == CustomCallTarget.SVD) {
        right = builder.transpose(right, List.of(1, 0, 2));
      }
      int leftAt = options.isSet("transposed") ? 3 : 2;
      int rightAt = options.isSet("transposed") ? 2 : 3;
      results.set(leftAt, batchFirst(isTurned ? svd.right() : tall, shapes.get(leftAt), builder));
      results.set(rightAt, batchFirst(right, shapes.get(rightAt), builder));
    }
    return builder.tuple(results);
  }

  private static Instruction batchFirst(Instruction array, ArrayShape shape, Builder builder) {
    int last = array.arrayShape().rank() - 1;
    return builder.reshape(
        builder.transpose(array, Axes.join(List.of(last), Axes.range(last))), shape.dimensions());
  }
}
