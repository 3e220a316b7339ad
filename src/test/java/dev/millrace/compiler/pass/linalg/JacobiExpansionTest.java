package dev.millrace.compiler.pass.linalg;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.millrace.compiler.pass.Passes;
import dev.millrace.compiler.pass.Rewrites;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.eval.array.Complex;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.text.HloPrinter;
import dev.millrace.hlo.verify.HloVerifier;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ElementType;
import dev.millrace.testing.TestMatrix;
import dev.millrace.testing.TestMatrix.Spectrum;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class JacobiExpansionTest {
  private static final Engine ENGINE = Engine.create();
  private static final int BATCH = 133;

  @AfterAll
  static void close() {
    ENGINE.close();
  }

  @ParameterizedTest
  @CsvSource({"F32, 1", "F64, 2", "F32, 3", "F64, 5", "F32, 8"})
  void residualsAreAFewRoundings(ElementType type, int n) {
    HloModule module = eigh(type, n, BATCH, true);
    new Rewrites(Passes.run(module, true, (_, stage) -> HloVerifier.verify(stage)))
        .hasNo(Opcode.CUSTOM_CALL);
    ArrayLiteral a = hard(type, n);
    List<ArrayLiteral> got = run(module, a);
    double bound = 4 * n * (type == ElementType.F32 ? Math.ulp(1f) : Math.ulp(1.0));
    for (int i = 0; i < BATCH; i++) {
      TestMatrix matrix = TestMatrix.of(a, i);
      TestMatrix vectors = TestMatrix.of(got.get(0), i);
      TestMatrix rebuilt =
          vectors.times(TestMatrix.diagonal(got.get(1), i)).times(vectors.adjoint());
      assertThat(rebuilt.distanceTo(matrix)).isLessThanOrEqualTo(bound * matrix.norm());
      assertThat(vectors.skew()).isLessThan(bound);
      assertThat(Arrays.copyOfRange(got.get(1).toDoubles(), i * n, i * n + n)).isSorted();
    }
    assertThat(got.getLast().toLongs()).containsOnly(0);
  }

  @Test
  void aMatrixThatIsNotFiniteFailsAloneAndTheOtherTriangleIsNotRead() {
    HloModule module = eigh(ElementType.F32, 3, BATCH, false);
    ArrayLiteral a = hard(ElementType.F32, 3);
    double[] want = run(module, a).getFirst().toDoubles();
    a.setDouble(1, Double.NaN);
    a.setDouble(9 + 4, Double.NEGATIVE_INFINITY);
    a.setDouble(18 + 3, Double.NaN);
    List<ArrayLiteral> got = run(module, a);
    Arrays.fill(want, 0, 18, Double.NaN);
    assertThat(got.getFirst().toDoubles()).isEqualTo(want);
    assertThat(got.getLast().toLongs()).startsWith(1, 1, 0, 0);
  }

  @ParameterizedTest
  @CsvSource({"F32, 3, 3, false", "F64, 2, 5, false", "F32, 8, 6, true", "F32, 1, 4, true"})
  void singularValueDecompositionsLeaveSmallResiduals(
      ElementType type, int m, int n, boolean full) {
    int k = Math.min(m, n);
    String vectors =
        "%1$s[%2$d,%3$d,%4$d], %1$s[%2$d,%5$d,%6$d]"
            .formatted(type, BATCH, m, full ? m : k, full ? n : k, n);
    HloModule module =
        Rewrites.parse(
            """
            a = %1$s[%2$d,%3$d,%4$d] parameter(0)
            e = (%1$s[1], %1$s[%2$d,%5$d], %6$s, s32[%2$d]) custom-call(a), custom_call_target="cusolver_gesvd_ffi",
              backend_config={compute_uv = true, full_matrices = %7$b}
            """
                .formatted(type, BATCH, m, n, k, vectors, full));
    new Rewrites(Passes.run(module, true, (_, stage) -> HloVerifier.verify(stage)))
        .hasNo(Opcode.CUSTOM_CALL);
    Random random = new Random(m);
    List<Spectrum> spectra = List.of(Spectrum.values());
    ArrayLiteral a =
        TestMatrix.batch(
            type,
            IntStream.range(0, BATCH)
                .mapToObj(
                    i ->
                        i % 3 == 0
                            ? TestMatrix.of(m, n, (_, _) -> Complex.of(random.nextInt(3) - 1))
                            : TestMatrix.general(
                                m, n, spectra.get(i % spectra.size()), false, random))
                .toList());
    a.setDouble(0, Double.NaN);
    List<ArrayLiteral> got = run(module, a);
    double bound = 4 * Math.max(m, n) * (type == ElementType.F32 ? Math.ulp(1f) : Math.ulp(1.0));
    for (int i = 1; i < BATCH; i++) {
      TestMatrix left = TestMatrix.of(got.get(2), i);
      TestMatrix right = TestMatrix.of(got.get(3), i);
      TestMatrix values = TestMatrix.diagonal(got.get(1), i);
      TestMatrix middle =
          TestMatrix.of(
              /* rows= */ left.columns(),
              /* columns= */ right.rows(),
              (r, c) -> r.equals(c) ? values.get(r, c) : Complex.ZERO);
      TestMatrix matrix = TestMatrix.of(a, i);
      assertThat(left.times(middle).times(right).distanceTo(matrix))
          .isLessThanOrEqualTo(bound * matrix.norm());
      assertThat(Math.max(left.skew(), right.adjoint().skew())).isLessThan(bound);
      assertThat(Arrays.copyOfRange(got.get(1).toDoubles(), i * k, i * k + k))
          .isSortedAccordingTo(Collections.reverseOrder());
    }
    assertThat(got.getLast().toLongs()).startsWith(1).containsOnlyOnce(1);
    assertThat(got.get(1).getDouble(0)).isNaN();
  }

  @Test
  void smallEigenvaluesKeepTheirDigits() {
    double[][] entries = {{1, 0, 0}, {0, 2e-9, 1e-9}, {0, 1e-9, 2e-9}};
    TestMatrix graded = TestMatrix.of(3, 3, (i, j) -> Complex.of(entries[i][j]));
    ArrayLiteral a = TestMatrix.batch(ElementType.F32, Collections.nCopies(BATCH, graded));
    ArrayLiteral values = run(eigh(ElementType.F32, 3, BATCH, false), a).get(1);
    assertThat(values.getDouble(0)).isCloseTo(1e-9, withinPercentage(1e-4));
  }

  @ParameterizedTest
  @CsvSource({"3, 127", "9, 1000"})
  void fewOrLargeMatricesAreLeftToLapack(int n, int batch) {
    new Rewrites(Passes.run(eigh(ElementType.F32, n, batch, true), true))
        .has(1, Opcode.CUSTOM_CALL);
  }

  private static ArrayLiteral hard(ElementType type, int n) {
    Random random = new Random(n);
    List<Spectrum> spectra = List.of(Spectrum.values());
    return TestMatrix.batch(
        type,
        IntStream.range(0, BATCH)
            .mapToObj(i -> TestMatrix.hermitian(n, spectra.get(i % spectra.size()), false, random))
            .toList());
  }

  private static HloModule eigh(ElementType type, int n, int batch, boolean lower) {
    return Rewrites.parse(
        """
        a = %1$s[%2$d,%3$d,%3$d] parameter(0)
        e = (%1$s[%2$d,%3$d,%3$d], %1$s[%2$d,%3$d], s32[%2$d]) custom-call(a),
          custom_call_target="cusolver_syevd_ffi", backend_config={lower = %4$b}
        """
            .formatted(type, batch, n, lower));
  }

  private static List<ArrayLiteral> run(HloModule module, ArrayLiteral a) {
    return ENGINE
        .run(ENGINE.compile(HloPrinter.print(module), CompileOptions.on("cpu")), a)
        .leaves();
  }
}
