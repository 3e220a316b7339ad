package dev.millrace.compiler.pass.linalg;

import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.CallOptions;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayShape;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Turns Cholesky, LU, QR and triangular solves of real matrices into loops and dots, which stay on
 * the device and use all of it. They compute in the matrices' own type, as LAPACK does.
 *
 * <pre>
 * l = f32[512,512] cholesky(a)   =>   4 times: rest = a[band] - dot(l, l), l[band] = while(rest)
 * </pre>
 */
public final class BlockedMatrixExpansion {

  /** Each stage costs some tens of kernels. */
  private static final int MAX_STAGES = 512;

  private static final int BATCH_LAST_FROM_COUNT = 8;
  private static final int BATCH_LAST_TO_SIZE = 32;

  private long stagesLeft = MAX_STAGES;

  /** A rule with a budget of its own. */
  public static Rule rule() {
    return Rule.of(
        "blocked-matrix-expansion",
        new BlockedMatrixExpansion()::rewrite,
        Opcode.CHOLESKY,
        Opcode.TRIANGULAR_SOLVE,
        Opcode.CUSTOM_CALL);
  }

  private @Nullable Instruction rewrite(Instruction instruction, Builder builder) {
    Function<List<Matrices>, List<Matrices>> expansion = expansion(instruction);
    if (expansion == null) {
      return null;
    }
    ArrayShape shape = instruction.operand(0).arrayShape();
    long rows = shape.dimension(shape.rank() - 2);
    long columns = shape.dimension(shape.rank() - 1);
    long stages = Math.ceilDiv(Math.min(rows, columns), Strips.of(Math.min(rows, columns)).stage());
    if (!SmallMatrixExpansion.hasCompilableOperands(instruction)
        || Math.max(rows, columns) >= Integer.MAX_VALUE
        || SmallMatrixExpansion.suits(instruction)
        || stages > stagesLeft) {
      return null;
    }
    stagesLeft -= stages;

    // The scales of reflections are the only vectors.
    List<Instruction> operands = new ArrayList<>(instruction.operands());
    operands.replaceAll(
        it ->
            sizesOf(it).size() < shape.rank()
                ? builder.reshape(it, Axes.join(sizesOf(it), List.of(1L)))
                : it);
    Matrices.Order order = order(operands);
    Iterator<Matrices> results =
        expansion
            .apply(operands.stream().map(it -> Matrices.of(builder, it, order)).toList())
            .iterator();
    return builder.pack(
        instruction.shape(),
        instruction.shape().leaves().stream()
            .map(it -> results.next().as(it.dimensions()))
            .toList());
  }

  private static Matrices.Order order(List<Instruction> operands) {
    List<Long> sizes = sizesOf(operands.getFirst());
    int batchRank = sizes.size() - 2;
    boolean small =
        operands.stream()
            .flatMap(it -> sizesOf(it).stream().skip(batchRank))
            .allMatch(size -> size <= BATCH_LAST_TO_SIZE);
    return small && Axes.product(sizes.subList(0, batchRank)) >= BATCH_LAST_FROM_COUNT
        ? Matrices.Order.BATCH_LAST
        : Matrices.Order.BATCH_FIRST;
  }

  private static @Nullable Function<List<Matrices>, List<Matrices>> expansion(
      Instruction instruction) {
    if (instruction.attributes() instanceof Attributes.Cholesky(boolean lower)) {
      return in ->
          List.of(
              BlockedCholesky.of(in.get(0).transposedIf(lower)).factorOrNaN().transposedIf(lower));
    }
    if (instruction.attributes() instanceof Attributes.TriangularSolve solve) {
      return in -> List.of(Substitution.solve(in.get(0), in.get(1), solve));
    }
    if (instruction.opcode() != Opcode.CUSTOM_CALL) {
      return null;
    }
    CallOptions options = CallOptions.of(instruction);
    return switch (CustomCallTarget.of(instruction)) {
      case CHOLESKY ->
          in -> {
            BlockedCholesky cholesky = BlockedCholesky.of(in.get(0).transposedIf(options.lower()));
            return List.of(cholesky.inPlace().transposedIf(options.lower()), cholesky.status());
          };
      case LU ->
          in -> {
            BlockedLu lu = BlockedLu.of(in.get(0));
            return List.of(lu.factors(), lu.pivots().plus(1), lu.status());
          };
      case PERMUTED_LU ->
          in -> {
            BlockedLu lu = BlockedLu.of(in.get(0));
            return List.of(lu.factors(), lu.pivots(), lu.order());
          };
      case QR ->
          in -> {
            BlockedQr qr = BlockedQr.of(in.get(0));
            return List.of(qr.factors(), qr.scales());
          };
      case HOUSEHOLDER_PRODUCT -> in -> List.of(new BlockedQr(in.get(0), in.get(1)).product());
      case TRIANGULAR_SOLVE ->
          instruction.operands().size() > 2
              ? null
              : in -> List.of(Substitution.solve(in.get(0), in.get(1), options.triangularSolve()));
      default -> null;
    };
  }
}
