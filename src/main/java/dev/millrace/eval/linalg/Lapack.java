package dev.millrace.eval.linalg;

import dev.millrace.eval.array.Application;
import dev.millrace.eval.array.Complex;
import dev.millrace.eval.array.ElementAccess;
import dev.millrace.eval.array.Walk;
import dev.millrace.hlo.CallOptions;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.Literal;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/**
 * The LAPACK and cuSOLVER routines behind {@code jnp.linalg}, on one matrix of a batch. Results are
 * packed as LAPACK packs them, indices count from one, and the last result is its status.
 */
public final class Lapack {
  private final Application operation;
  private final CallOptions options;
  private final List<ArrayLiteral> results;
  private final long batch;

  private Lapack(Application operation, List<ArrayLiteral> results, long batch) {
    this.operation = operation;
    this.options = CallOptions.of(operation.instruction());
    this.results = results;
    this.batch = batch;
  }

  /**
   * Runs a routine on each item of the batch, an item being the last {@code itemRank} dimensions.
   */
  public static Literal forEach(Application operation, int itemRank, Consumer<Lapack> routine) {
    List<ArrayLiteral> results = operation.newResults();
    for (Walk batch = LinearAlgebra.batches(operation, itemRank); batch.next(); ) {
      routine.accept(new Lapack(operation, results, batch.position()));
    }
    return operation.assemble(results);
  }

  public static Literal triangularSolve(Application operation) {
    CallOptions options = CallOptions.of(operation.instruction());
    ArrayLiteral result = LinearAlgebra.triangularSolve(operation, options.triangularSolve());
    if (operation.operands().size() > 2) {
      Complex alpha = ElementAccess.getComplex(operation.operand(2), 0);
      for (long i = 0, count = result.shape().elementCount(); i < count; i++) {
        ElementAccess.setComplex(result, i, ElementAccess.getComplex(result, i).times(alpha));
      }
    }
    return result;
  }

  public void lu() {
    Matrix a = matrix(0);
    int[] pivots = new int[Math.min(a.rows(), a.columns())];
    status(Elimination.lu(a, pivots));
    store(0, a);
    storeIndices(1, pivots, 1);
  }

  public void permutedLu() {
    Matrix a = matrix(0);
    int[] pivots = new int[Math.min(a.rows(), a.columns())];
    Elimination.lu(a, pivots);
    store(0, a);
    storeIndices(1, pivots, 0);
    storeIndices(2, permutation(pivots, a.rows()), 0);
  }

  public void pivotsToPermutation() {
    Matrix given = vector(0);
    int[] pivots = IntStream.range(0, given.rows()).map(i -> (int) given.get(i, 0).re()).toArray();
    int size = ElementAccess.heapLength(results.getFirst().shape().dimensions().getLast());
    storeIndices(0, permutation(pivots, size), 0);
  }

  /** Applies the row exchanges of an LU, counted from zero, to the identity. */
  private static int[] permutation(int[] pivots, int size) {
    int[] rows = IntStream.range(0, size).toArray();
    for (int i = 0; i < Math.min(size, pivots.length); i++) {
      if (pivots[i] >= 0 && pivots[i] < size) {
        int row = rows[i];
        rows[i] = rows[pivots[i]];
        rows[pivots[i]] = row;
      }
    }
    return rows;
  }

  /**
   * The upper factor of {@code r* r + w w*}: rotations fold {@code w} into the rows of {@code r}.
   */
  public void choleskyUpdate() {
    Matrix r = matrix(0);
    Matrix w = vector(1);
    int n = r.rows();
    Matrix both = r.tabulate(n, n + 1, (i, j) -> j < n ? r.get(j, i) : w.get(i, 0));
    for (int k = 0; k < n; k++) {
      Rotation.of(both.get(k, k).re(), both.get(k, n).re()).apply(both, k, n);
    }
    store(0, r.tabulate(n, n, (i, j) -> i <= j ? both.get(j, i) : r.get(i, j)));
  }

  public void cholesky() {
    Matrix a = options.lower() ? matrix(0) : matrix(0).adjoint();
    status(Elimination.cholesky(a));
    store(0, options.lower() ? a : a.adjoint());
  }

  public void qr() {
    Matrix a = matrix(0);
    store(1, scales(a, Householder.qr(a)));
    store(0, a);
  }

  public void pivotedQr() {
    Matrix a = matrix(0);
    Matrix marks = vector(1);
    boolean[] fixed = new boolean[a.columns()];
    for (int j = 0; j < fixed.length; j++) {
      fixed[j] = !marks.get(j, 0).isZero();
    }
    int[] order = IntStream.range(0, a.columns()).toArray();
    store(2, scales(a, Householder.pivotedQr(a, fixed, order)));
    store(0, a);
    storeIndices(1, order, 1);
  }

  public void householderProduct() {
    Matrix a = matrix(0);
    store(
        0,
        Householder.product(Householder.stored(a, vector(1)), a.identity(a.rows(), a.columns())));
  }

  public void householderMultiply() {
    boolean left = options.flag("left");
    boolean adjoint = options.flag("transpose");
    List<Reflector> reflectors = Householder.stored(matrix(0), vector(1));
    Matrix c = matrix(2);
    for (Reflector stored : left == adjoint ? reflectors : reflectors.reversed()) {
      Reflector reflector = adjoint ? stored.adjoint() : stored;
      if (left) {
        reflector.applyLeft(c, 0);
      } else {
        reflector.applyRight(c, 0);
      }
    }
    store(0, c);
  }

  public void hessenberg() {
    Matrix a = matrix(0);
    store(1, scales(a, Householder.hessenberg(a)));
    store(0, a);
  }

  /** The upper form is the lower one of the matrix turned by half a circle. */
  public void tridiagonal() {
    boolean lower = options.lower();
    Matrix given = lower ? matrix(0) : turned(matrix(0));
    Matrix a = given.hermitian(true);
    int n = a.rows();
    Matrix scales = scales(a, Householder.hessenberg(a));
    List<Matrix> parts =
        List.of(
            a.tabulate(n, n, (i, j) -> i < j ? given.get(i, j) : a.get(i, j)),
            a.tabulate(n, 1, (i, _) -> a.get(i, i)),
            a.tabulate(scales.rows(), 1, (i, _) -> a.get(i + 1, i)),
            scales);
    for (int i = 0; i < parts.size(); i++) {
      store(i, lower ? parts.get(i) : turned(parts.get(i)));
    }
  }

  public void tridiagonalSolve() {
    Matrix b = matrix(3);
    int info = Elimination.solveTridiagonal(vector(0), vector(1), vector(2), b);
    if (results.size() > 1) {
      status(info);
      store(3, b);
    } else {
      // With no status to report it in, as in cuSPARSE, a singular system gives NaN.
      store(0, info == 0 ? b : b.tabulate(b.rows(), b.columns(), (_, _) -> Complex.NAN));
    }
  }

  public void hermitianEigen() {
    ifConverged(
        HermitianEigen.of(matrix(0).hermitian(options.lower())),
        eigen -> {
          store(0, eigen.vectors());
          store(1, eigen.values());
        });
  }

  public void hermitianEigenOrNaN() {
    Matrix a = matrix(0).hermitian(options.lower());
    int n = a.rows();
    Optional<HermitianEigen> eigen = HermitianEigen.of(a);
    store(
        0,
        eigen
            .map(HermitianEigen::vectors)
            .orElseGet(() -> a.tabulate(n, n, (_, _) -> Complex.NAN)));
    store(
        1,
        eigen.map(HermitianEigen::values).orElseGet(() -> a.tabulate(n, 1, (_, _) -> Complex.NAN)));
  }

  /** The Jacobi routine of cuSOLVER gives the right vectors themselves, not their adjoint. */
  public void singularValues(boolean adjointOfRight) {
    CallOptions.SingularVectors wanted = options.singularVectors();
    // A transposed call is handed a wide matrix, and decomposes its transpose.
    boolean transposed = options.isSet("transposed");
    ifConverged(
        SingularValues.of(matrix(0), wanted),
        svd -> {
          store(1, svd.values());
          if (wanted != CallOptions.SingularVectors.NONE) {
            store(transposed ? 3 : 2, svd.left());
            store(transposed ? 2 : 3, adjointOfRight ? svd.right().adjoint() : svd.right());
          }
        });
  }

  public void eigen() {
    ifConverged(
        Schur.of(matrix(0)),
        schur -> storeEigenvectors(storeEigenvalues(0, schur), schur, vectors -> vectors));
  }

  public void packedEigen() {
    ifConverged(
        Schur.of(matrix(0)),
        schur -> {
          store(1, schur.values());
          storeEigenvectors(2, schur, vectors -> packed(vectors, schur));
        });
  }

  /** The second column of a conjugate pair becomes the first one's imaginary part. */
  private static Matrix packed(Matrix vectors, Schur schur) {
    return vectors.tabulate(
        vectors.rows(),
        vectors.columns(),
        (i, j) ->
            j > 0 && schur.startsPair(j - 1) ? vectors.get(i, j - 1).overI() : vectors.get(i, j));
  }

  private void storeEigenvectors(int first, Schur schur, UnaryOperator<Matrix> form) {
    if (options.wantsEigenvectors("left")) {
      store(first, form.apply(Eigenvectors.of(schur, true)));
    }
    if (options.wantsEigenvectors("right")) {
      store(first + 1, form.apply(Eigenvectors.of(schur, false)));
    }
  }

  public void schur() {
    ifConverged(
        Schur.of(matrix(0)),
        schur -> {
          store(0, schur.form());
          store(1, schur.vectors());
          storeEigenvalues(2, schur);
        });
  }

  /** A real routine has one result for the real parts and one for the imaginary parts. */
  private int storeEigenvalues(int first, Schur schur) {
    Matrix values = schur.values();
    store(first, values);
    if (schur.form().isComplex()) {
      return first + 1;
    }
    store(first + 1, values.tabulate(values.rows(), 1, (i, _) -> values.get(i, 0).overI()));
    return first + 2;
  }

  private <T> void ifConverged(Optional<T> decomposition, Consumer<T> store) {
    decomposition.ifPresentOrElse(store, () -> status(1));
  }

  private static Matrix scales(Matrix a, List<Reflector> reflectors) {
    return a.tabulate(reflectors.size(), 1, (i, _) -> reflectors.get(i).tau());
  }

  private static Matrix turned(Matrix a) {
    return a.tabulate(
        a.rows(), a.columns(), (i, j) -> a.get(a.rows() - 1 - i, a.columns() - 1 - j));
  }

  private Matrix matrix(int operand) {
    return Matrix.of(operation.operand(operand), batch, operation.pacer());
  }

  private Matrix vector(int operand) {
    return Matrix.vector(operation.operand(operand), batch, operation.pacer());
  }

  private void store(int result, Matrix matrix) {
    matrix.store(results.get(result), batch);
  }

  private void storeIndices(int result, int[] indices, int base) {
    for (int i = 0; i < indices.length; i++) {
      results.get(result).setLong(batch * indices.length + i, (long) indices[i] + base);
    }
  }

  private void status(int info) {
    results.getLast().setLong(batch, info);
  }
}
