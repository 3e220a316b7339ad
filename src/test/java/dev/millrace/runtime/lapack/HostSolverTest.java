package dev.millrace.runtime.lapack;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.eval.array.Complex;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.testing.TestMatrix;
import dev.millrace.testing.TestMatrix.Spectrum;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Matrices that are large enough to be divided, against LAPACK's own drivers. */
@EnabledOnOs(OS.LINUX)
class HostSolverTest {
  private static final int N = 97;

  /** A residual may be so many times the driver's. */
  private static final int MULTIPLE = 3;

  private final OpenBlas library = OpenBlas.get().orElseThrow();
  private final HostSolver solver = new HostSolver(library);
  private final Workspace workspace = new Workspace();

  private record Factors(TestMatrix left, TestMatrix middle, TestMatrix right) {
    double residual(TestMatrix a) {
      return left.times(middle).times(right).distanceTo(a);
    }

    double skew() {
      return Math.max(left.skew(), right.adjoint().skew());
    }
  }

  @AfterEach
  void close() {
    workspace.close();
  }

  @ParameterizedTest
  @CsvSource({
    "F32, EVEN, true",
    "F32, ILL_CONDITIONED, true",
    "F32, HUGE, true",
    "F32, TINY, true",
    "F64, REPEATED, true",
    "F64, ZERO, true",
    "F64, EVEN, false",
    "C64, RANK_DEFICIENT, true",
    "C128, EVEN, true"
  })
  void eigenproblemsAreAsGoodAsTheDrivers(ElementType type, Spectrum spectrum, boolean lower) {
    TestMatrix a =
        rounded(type, TestMatrix.hermitian(N, spectrum, type.isComplex(), new Random(1)));
    compare(a, spectrum, eigen(type, a, lower, true), eigen(type, a, lower, false));
  }

  @ParameterizedTest
  @CsvSource({
    "F32, ILL_CONDITIONED",
    "F32, HUGE",
    "F64, EVEN",
    "F64, RANK_DEFICIENT",
    "C64, REPEATED",
    "C128, EVEN"
  })
  void tallDecompositionsAreAsGoodAsTheDrivers(ElementType type, Spectrum spectrum) {
    TestMatrix a =
        rounded(type, TestMatrix.general(2 * N, N, spectrum, type.isComplex(), new Random(1)));
    compare(a, spectrum, singular(type, a, true), singular(type, a, false));
  }

  /** Halving 102 gives parts of 25 and 26, of which LAPACK divides both or neither. */
  @ParameterizedTest
  @CsvSource({"F64, 96", "F64, 102", "F32, 257", "C128, 130"})
  void denseMatricesKeepTheDriversSigns(ElementType type, int n) {
    Random random = new Random(n);
    TestMatrix a =
        TestMatrix.of(
            n,
            n,
            (i, j) -> new Complex(random.nextGaussian(), i.equals(j) ? 0 : random.nextGaussian()));
    Factors ours = eigen(type, a, true, true);
    Factors drivers = eigen(type, a, true, false);
    assertThat(ours.left().distanceTo(drivers.left())).isLessThan(1e-2);
    assertThat(ours.middle().distanceTo(drivers.middle())).isLessThan(1e-2);
  }

  private static void compare(TestMatrix a, Spectrum spectrum, Factors ours, Factors drivers) {
    assertThat(ours.residual(a)).isLessThanOrEqualTo(MULTIPLE * drivers.residual(a));
    assertThat(ours.skew()).isLessThanOrEqualTo(MULTIPLE * drivers.skew());
    if (spectrum == Spectrum.EVEN) {
      // One column of the other sign would be 2 away.
      assertThat(ours.left().distanceTo(drivers.left())).isLessThan(1e-2);
    }
  }

  private Factors eigen(ElementType type, TestMatrix given, boolean lower, boolean ours) {
    ColumnMajor a = byColumns(type, given);
    int n = a.rows();
    MemorySegment values = workspace.array(type.componentType(), n);
    String driver = type.isComplex() ? "heevd" : "syevd";
    assertThat(
            ours
                ? solver.hermitianEigen(a, lower, true, values)
                : library.lapack(a, driver, 'V', lower ? 'L' : 'U', n, a.data(), n, values))
        .isZero();
    return new Factors(read(a), diagonal(type, values), read(a).adjoint());
  }

  private Factors singular(ElementType type, TestMatrix given, boolean ours) {
    ColumnMajor a = byColumns(type, given);
    int m = a.rows();
    MemorySegment values = workspace.array(type.componentType(), N);
    ColumnMajor left = workspace.matrix(type, m, N);
    ColumnMajor right = workspace.matrix(type, N, N);
    assertThat(
            ours
                ? solver.singularValues(a, 'S', values, left, right)
                : library.lapack(
                    a, "gesdd", 'S', m, N, a.data(), m, values, left.data(), m, right.data(), N))
        .isZero();
    return new Factors(read(left), diagonal(type, values), read(right));
  }

  private static TestMatrix rounded(ElementType type, TestMatrix matrix) {
    return TestMatrix.of(TestMatrix.batch(type, List.of(matrix)), 0);
  }

  private ColumnMajor byColumns(ElementType type, TestMatrix matrix) {
    ColumnMajor copy = workspace.matrix(type, matrix.rows(), matrix.columns());
    copy.fillFromRows(TestMatrix.batch(type, List.of(matrix)).data());
    return copy;
  }

  private static TestMatrix read(ColumnMajor matrix) {
    ArrayLiteral rows =
        ArrayLiteral.allocate(ArrayShape.of(matrix.type(), matrix.rows(), matrix.columns()));
    matrix.copyToRows(rows.data());
    return TestMatrix.of(rows, 0);
  }

  private static TestMatrix diagonal(ElementType type, MemorySegment values) {
    return TestMatrix.diagonal(
        new ArrayLiteral(
            ArrayShape.of(type.componentType(), values.byteSize() / type.componentType().bytes()),
            values),
        0);
  }
}
