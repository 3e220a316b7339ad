package dev.millrace.backend.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.backend.cpu.CpuBackend;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.TestEngines;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.RandomLiterals;
import dev.millrace.tensor.format.ShapeText;
import dev.millrace.testing.Tolerance;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Against the host's LAPACK, up to signs. With {@code -Dgpu=real}, the first two run on real GPUs.
 */
@Tag(StandIn.TAG)
class CusolverTest {
  private static final int ALLOC_FAILED = 2;
  private static final String EIGH =
      "(f64[2,256,256], f64[2,256], s32[2]) custom-call(a), custom_call_target=\"cusolver_syevd_ffi\", backend_config={lower = true}";

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          Dsyevd | f64[2,256,256] | (f64[2,256,256], f64[2,256], s32[2]) | cusolver_syevd_ffi | lower = false
          Zheevd | c128[256,256]  | (c128[256,256], f64[256], s32[]) | lapack_zheevd_ffi | uplo = 76
          Dgesvd | f64[300,256]   | (f64[1], f64[256], f64[300,256], f64[256,256], s32[]) | lapack_dgesdd_ffi | mode = 83
          Zgesvd | c128[256,300]  | (f64[1], f64[256], c128[256,256], c128[256,300], s32[]) | lapack_zgesdd_ffi | mode = 83
          Zgesvd | c128[256,257]  | (f64[1], f64[256], c128[256,256], c128[257,257], s32[]) | cusolver_gesvdj_ffi | compute_uv = true, full_matrices = true
          Dgesvd | f64[256,300]   | (f64[1], f64[256], f64[1], f64[1], s32[]) | lapack_dgesdd_ffi | mode = 78
          Zgetrf | c128[256,260]  | (c128[256,260], s32[256], s32[]) | lapack_zgetrf_ffi |
          Zgeqrf | c128[300,256]  | (c128[300,256], c128[256]) | lapack_zgeqrf_ffi |
          """)
  void largeMatricesStayWithTheGpu(
      String routine, String matrices, String results, String target, String options) {
    String call =
        "%s custom-call(a), custom_call_target=\"%s\", backend_config={%s}"
            .formatted(results, target, options == null ? "" : options);
    check(routine, program(matrices, "", call), random(matrices));
  }

  @Test
  void complexCholeskyAndReflectionsDoToo() {
    ArrayLiteral a = random("c128[256,256]");
    for (long i = 0; i < 256; i++) {
      a.setDouble(2 * i * 257, 1000);
      a.setDouble(2 * i * 257 + 1, 0);
    }
    check("Zpotrf", program("c128[256,256]", "", "cholesky(a), lower=true"), a);
    String factors =
        """
        f = (c128[256,256], c128[256]) custom-call(a), custom_call_target="lapack_zgeqrf_ffi"
        v = get-tuple-element(f), index=0
        t = get-tuple-element(f), index=1""";
    String product = "c128[256,256] custom-call(v, t), custom_call_target=\"lapack_zungqr_ffi\"";
    check("Zungqr", program("c128[256,256]", factors, product), a);
  }

  @Test
  void aMatrixThatIsNotFiniteNeverReachesIt() {
    try (StandIn machine = new StandIn(1);
        Engine engine = OnGpus.newEngine()) {
      ArrayLiteral a = random("f64[2,256,256]");
      a.setDouble(256, Double.NaN);
      Literal result = engine.run(engine.compile(program("f64[2,256,256]", "", EIGH)), a);
      assertThat(result.leaves().getLast().toLongs()).containsExactly(1, 0);
      assertThat(machine.calls("cusolverDnDsyevd")).isOne();
    }
  }

  @Test
  void whereItIsNotInstalledTheHostSolves() {
    try (StandIn machine = new StandIn(1, 12090, 1L << 30);
        Engine engine = OnGpus.newEngine()) {
      String text = program("f64[2,256,256]", "", EIGH);
      ArrayLiteral a = random("f64[2,256,256]");
      assertThat(engine.run(engine.compile(text), a)).isEqualTo(onHost(text, a));
      assertThat(machine.calls("cusolverDnCreate")).isZero();
    }
  }

  @ParameterizedTest
  @CsvSource({"cusolverDnCreate", "cusolverDnDsyevd_bufferSize", "cusolverDnDsyevd"})
  void aLackOfMemoryFailsOneRunAndLeaksNothing(String function) {
    try (StandIn machine = new StandIn(1);
        Engine engine = OnGpus.newEngine()) {
      var executable = engine.compile(program("f64[2,256,256]", "", EIGH));
      ArrayLiteral a = random("f64[2,256,256]");
      machine.fail(function, ALLOC_FAILED, 0, 1);
      assertThatThrownBy(() -> engine.run(executable, a))
          .isInstanceOfSatisfying(
              MillraceException.class, e -> assertThat(e.fault()).isEqualTo(Fault.BUSY))
          .hasMessageContaining(function);
      assertThat(engine.run(executable, a).leaves().getLast().toLongs()).containsOnly(0);
    }
  }

  private static void check(String routine, String text, ArrayLiteral a) {
    try (StandIn machine = "real".equals(System.getProperty("gpu")) ? null : new StandIn(1);
        Engine engine = OnGpus.newEngine()) {
      List<ArrayLiteral> got = engine.run(engine.compile(text), a).leaves();
      List<ArrayLiteral> want = onHost(text, a).leaves();
      for (int leaf = 0; leaf < want.size(); leaf++) {
        new Tolerance(1e-8, 1e-8).assertClose(sizes(got.get(leaf)), sizes(want.get(leaf)));
      }
      if (machine != null) {
        assertThat(machine.calls("cusolverDn" + routine)).isPositive();
      }
    }
  }

  private static Literal onHost(String text, ArrayLiteral a) {
    try (Engine engine = TestEngines.on(new CpuBackend()).build()) {
      return engine.run(engine.compile(text, CompileOptions.on("cpu")), a);
    }
  }

  /** A vector is known only up to a factor of size one. */
  private static ArrayLiteral sizes(ArrayLiteral array) {
    if (array.type().isInteger()) {
      return array;
    }
    double[] parts = array.toDoubles();
    double[] sizes = new double[(int) array.shape().elementCount()];
    Arrays.setAll(
        sizes,
        i ->
            array.type().isComplex()
                ? Math.hypot(parts[2 * i], parts[2 * i + 1])
                : Math.abs(parts[i]));
    return ArrayLiteral.ofDoubles(array.shape().withType(ElementType.F64), sizes);
  }

  private static String program(String matrices, String before, String root) {
    return "ENTRY e { a = %s parameter(0)\n%s\nROOT r = %s }".formatted(matrices, before, root);
  }

  private static ArrayLiteral random(String shape) {
    return new RandomLiterals(1).next(ShapeText.parse(shape)).asArray();
  }
}
