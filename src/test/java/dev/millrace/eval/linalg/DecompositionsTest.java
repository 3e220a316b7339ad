package dev.millrace.eval.linalg;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.eval.array.Complex;
import dev.millrace.eval.array.Pacer;
import dev.millrace.hlo.CallOptions;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Each decomposition, multiplied out, gives its matrix again. The matrices are real and complex, of
 * any scale, and often of small integers, which makes them singular or defective.
 */
@ParameterizedClass(name = "seed {0}")
@MethodSource("seeds")
class DecompositionsTest {
  private static final double CLOSE = 1e-12;

  @Parameter int seed;

  static IntStream seeds() {
    return IntStream.range(0, Integer.getInteger("seeds", 40));
  }

  @Test
  void singularValues() {
    Matrix a = random(seed % 7, seed % 5 + seed % 4);
    SingularValues svd = SingularValues.of(a, CallOptions.SingularVectors.THIN).orElseThrow();
    assertClose(times(times(svd.left(), diagonal(svd.values())), svd.right().adjoint()), a);
    assertOrthonormal(SingularValues.of(a, CallOptions.SingularVectors.FULL).orElseThrow().left());
    assertOrthonormal(svd.right());
  }

  @Test
  void hermitianEigenvalues() {
    Matrix a = square().hermitian(true);
    HermitianEigen eigen = HermitianEigen.of(a.adjoint()).orElseThrow();
    assertClose(
        times(times(eigen.vectors(), diagonal(eigen.values())), eigen.vectors().adjoint()), a);
    assertOrthonormal(eigen.vectors());
  }

  @Test
  void schurFormAndEigenvectors() {
    Matrix a = square();
    Schur schur = Schur.of(a).orElseThrow();
    assertClose(times(times(schur.vectors(), schur.form()), schur.vectors().adjoint()), a);
    Matrix right = Eigenvectors.of(schur, false);
    Matrix left = Eigenvectors.of(schur, true).adjoint();
    assertClose(times(a, right), times(right, diagonal(schur.values())), a.largestPart());
    assertClose(times(left, a), times(diagonal(schur.values()), left), a.largestPart());
  }

  @Test
  void tridiagonalSystems() {
    int n = seed % 9 + 1;
    Matrix dense = random(n, n);
    Matrix a =
        dense.tabulate(
            n,
            n,
            (i, j) ->
                Math.abs(i - j) > 1
                    ? Complex.ZERO
                    : dense
                        .get(i, j)
                        .over(dense.largestPart() + Double.MIN_NORMAL)
                        .plus(Complex.of(Math.sin(i + 2.0 * j + 1))));
    Matrix x = a.identity(n, n);
    assertThat(Elimination.solveTridiagonal(band(a, -1), band(a, 0), band(a, 1), x)).isZero();
    assertClose(times(a, x), a.identity(n, n), x.largestPart());
  }

  private static Matrix band(Matrix a, int offset) {
    return a.tabulate(a.rows(), 1, (i, _) -> a.get(i, Math.floorMod(i + offset, a.rows())));
  }

  private Matrix square() {
    return random(seed % 11, seed % 11);
  }

  private Matrix random(int rows, int columns) {
    Random random = new Random(seed * 7919L);
    ElementType type = seed % 2 == 0 ? ElementType.F64 : ElementType.C128;
    double scale = Math.pow(1e200, random.nextInt(-1, 2));
    ArrayLiteral array = ArrayLiteral.allocate(ArrayShape.of(type, rows, columns));
    for (long i = 0; i < array.positions(); i++) {
      int sparse = random.nextInt(-4, 5) / 4;
      array.setDouble(i, scale * (seed % 3 == 0 ? random.nextGaussian() : sparse));
    }
    return Matrix.of(array, 0, new Pacer(() -> {}));
  }

  private static Matrix diagonal(Matrix column) {
    return column.tabulate(
        column.rows(), column.rows(), (i, j) -> i == j ? column.get(i, 0) : Complex.ZERO);
  }

  private static Matrix times(Matrix a, Matrix b) {
    return a.toComplex()
        .tabulate(
            a.rows(),
            b.columns(),
            (i, j) ->
                IntStream.range(0, a.columns())
                    .mapToObj(k -> a.get(i, k).times(b.get(k, j)))
                    .reduce(Complex.ZERO, Complex::plus));
  }

  private static void assertOrthonormal(Matrix a) {
    assertClose(times(a.adjoint(), a), a.identity(a.columns(), a.columns()));
  }

  private static void assertClose(Matrix actual, Matrix expected) {
    assertClose(actual, expected, expected.largestPart());
  }

  private static void assertClose(Matrix actual, Matrix expected, double scale) {
    Matrix error =
        actual.tabulate(
            expected.rows(),
            expected.columns(),
            (i, j) -> actual.get(i, j).minus(expected.get(i, j)));
    assertThat(error.largestPart()).isLessThanOrEqualTo(CLOSE * scale);
  }
}
