package dev.millrace.eval.linalg;

import dev.millrace.eval.array.Application;
import dev.millrace.eval.array.Complex;
import dev.millrace.eval.array.ElementAccess;
import dev.millrace.eval.array.Walk;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.TriangularSolve.Transpose;
import dev.millrace.tensor.ArrayLiteral;
import java.util.Arrays;

/** The instructions that work on each matrix of a batch. */
public final class LinearAlgebra {

  private LinearAlgebra() {}

  /** The other triangle is zero. A matrix that is not positive definite gives NaN throughout. */
  public static ArrayLiteral cholesky(Application operation) {
    boolean lower = operation.attributes(Attributes.Cholesky.class).lower();
    ArrayLiteral result = operation.newResult();
    for (Walk batch = batches(operation, 2); batch.next(); ) {
      Matrix given = Matrix.of(operation.operand(0), batch.position(), operation.pacer());
      Matrix a = lower ? given : given.adjoint();
      boolean failed = Elimination.cholesky(a) != 0;
      Matrix factor =
          a.tabulate(
              a.rows(),
              a.rows(),
              (i, j) -> failed ? Complex.NAN : i < j ? Complex.ZERO : a.get(i, j));
      (lower ? factor : factor.adjoint()).store(result, batch.position());
    }
    return result;
  }

  public static ArrayLiteral triangularSolve(
      Application operation, Attributes.TriangularSolve solve) {
    ArrayLiteral result = operation.newResult();
    boolean transposed = solve.transposesFromLeft();
    for (Walk batch = batches(operation, 2); batch.next(); ) {
      Matrix a = Matrix.of(operation.operand(0), batch.position(), operation.pacer());
      Matrix b = Matrix.of(operation.operand(1), batch.position(), operation.pacer());
      a = solve.transpose() == Transpose.ADJOINT ? a.conjugate() : a;
      Matrix x = solve.leftSide() ? b : b.transpose();
      Elimination.solveTriangular(
          transposed ? a.transpose() : a, solve.lower() != transposed, solve.unitDiagonal(), x);
      (solve.leftSide() ? x : x.transpose()).store(result, batch.position());
    }
    return result;
  }

  /** Walks over the first operand's dimensions, but for the last {@code itemRank}. */
  static Walk batches(Application operation, int itemRank) {
    long[] sizes = ElementAccess.sizes(operation.operand(0).shape());
    return new Walk(Arrays.copyOf(sizes, sizes.length - itemRank), operation.pacer());
  }
}
