package dev.millrace.runtime.lapack;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.eval.array.Complex;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Literal;
import dev.millrace.testing.TestMatrix;
import dev.millrace.testing.TestMatrix.Spectrum;
import dev.millrace.testing.Tolerance;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** In a shape, T is the type under test, R its real and C its complex kin, and B the batch. */
@EnabledOnOs(OS.LINUX)
class NativeLapackTest {
  private static final Engine ENGINE = Engine.create();
  private static final int N = 30;
  private static final int BATCH = Spectrum.values().length;

  @AfterAll
  static void close() {
    ENGINE.close();
  }

  @Test
  void vectorsHaveLapacksSigns() {
    assertThat(NativeLapack.isAvailable()).isTrue();
    ArrayLiteral a =
        ArrayLiteral.ofDoubles(ArrayShape.of(ElementType.F64, 1, 3, 3), 4, 1, 2, 1, 3, 0, 2, 0, 1);
    assertThat(
            run("T[B,3,3], R[B,3], s32[B]", "lapack_?syevd_ffi", "uplo = 76", a)
                .getFirst()
                .toDoubles())
        .containsExactly(
            new double[] {
              -0.4658, 0.2556, -0.8472, 0.1518, -0.9201, -0.3610, 0.8718, 0.2968, -0.3898
            },
            within(1e-4));
    assertThat(
            run("T[B,3,3], R[B,3], T[B,3,3], T[B,3,3], s32[B]", "lapack_?gesdd_ffi", "mode = 65", a)
                .get(2)
                .toDoubles())
        .containsExactly(
            new double[] {
              -0.8472, 0.2556, -0.4658, -0.3610, -0.9201, 0.1518, -0.3898, 0.2968, 0.8718
            },
            within(1e-4));
  }

  @ParameterizedTest
  @EnumSource(names = {"F32", "F64", "C64", "C128"})
  void hermitianEigenproblemsLeaveSmallResiduals(ElementType type) {
    ArrayLiteral a =
        hard(type, (it, random) -> TestMatrix.hermitian(N, it, type.isComplex(), random));
    List<ArrayLiteral> got =
        run("T[B,30,30], R[B,30], s32[B]", "cusolver_syevd_ffi", "lower = false", a);
    for (int i = 0; i < BATCH; i++) {
      TestMatrix vectors = TestMatrix.of(got.get(0), i);
      assertRebuilds(a, i, vectors, TestMatrix.diagonal(got.get(1), i), vectors.adjoint());
    }
    assertThat(got.getLast().toLongs()).containsOnly(0);
  }

  @ParameterizedTest
  @CsvSource({"F32, 40, 30", "F64, 30, 40", "C64, 30, 40", "C128, 40, 30"})
  void singularValueDecompositionsLeaveSmallResiduals(ElementType type, int m, int n) {
    ArrayLiteral a =
        hard(type, (it, random) -> TestMatrix.general(m, n, it, type.isComplex(), random));
    String results = "T[B,%d,%d], R[B,30], T[B,%%s], T[B,%%s], s32[B]".formatted(m, n);
    String thin = "compute_uv = true, full_matrices = false";
    List<ArrayLiteral> usual =
        run(results.formatted(m + ",30", "30," + n), "lapack_?gesdd_ffi", "mode = 83", a);
    for (int i = 0; i < BATCH; i++) {
      assertRebuilds(
          a,
          i,
          TestMatrix.of(usual.get(2), i),
          TestMatrix.diagonal(usual.get(1), i),
          TestMatrix.of(usual.get(3), i));
    }
    List<ArrayLiteral> jacobi =
        run(results.formatted(m + ",30", n + ",30"), "cusolver_gesvdj_ffi", thin, a);
    assertThat(TestMatrix.of(jacobi.get(3), 0).adjoint().distanceTo(TestMatrix.of(usual.get(3), 0)))
        .isZero();
    List<ArrayLiteral> transposed =
        run(
            results.formatted("30," + n, m + ",30"),
            "cusolver_gesvd_ffi",
            thin + ", transposed = true",
            a);
    assertThat(transposed.subList(2, 4)).isEqualTo(usual.subList(2, 4).reversed());
    String squares = results.formatted(m + "," + m, n + "," + n);
    List<ArrayLiteral> full = run(squares, "lapack_?gesdd_ffi", "mode = 65", a);
    assertThat(TestMatrix.of(full.get(2), 3).skew()).isLessThan(bound(type));
    assertThat(TestMatrix.of(full.get(3), 3).skew()).isLessThan(bound(type));
    TestMatrix values =
        TestMatrix.diagonal(run(squares, "lapack_?gesdd_ffi", "mode = 78", a).get(1), 0);
    assertThat(values.distanceTo(TestMatrix.diagonal(usual.get(1), 0)))
        .isLessThan(bound(type) * values.norm());
  }

  @ParameterizedTest
  @EnumSource(names = {"F32", "F64", "C64", "C128"})
  void generalEigenproblemsLeaveSmallResiduals(ElementType type) {
    ArrayLiteral a =
        hard(type, (it, random) -> TestMatrix.general(N, N, it, type.isComplex(), random));
    String values = type.isComplex() ? "T[B,30]" : "T[B,30], T[B,30]";
    List<ArrayLiteral> schur =
        run(
            "T[B,30,30], T[B,30,30], " + values + ", s32[B], s32[B]",
            "lapack_?gees_ffi",
            "mode = 86, sort = 78",
            a);
    List<ArrayLiteral> eigen =
        run(
            values + ", C[B,30,30], C[B,30,30], s32[B]",
            "lapack_?geev_ffi",
            "compute_left = 86, compute_right = 86",
            a);
    List<ArrayLiteral> packed =
        run(
            "T[B,30,30], C[B,30], T[B,30,30], T[B,30,30], s32[B]",
            "cusolver_geev_ffi",
            "left = true, right = true",
            a);
    for (int i = 0; i < BATCH; i++) {
      TestMatrix basis = TestMatrix.of(schur.get(1), i);
      assertRebuilds(a, i, basis, TestMatrix.of(schur.get(0), i), basis.adjoint());
      TestMatrix matrix = TestMatrix.of(a, i);
      TestMatrix lambda = TestMatrix.diagonal(packed.get(1), i);
      TestMatrix left = TestMatrix.of(eigen.get(eigen.size() - 3), i).adjoint();
      TestMatrix right = TestMatrix.of(eigen.get(eigen.size() - 2), i);
      double allowed = bound(type) * matrix.norm();
      assertThat(right.norm()).isCloseTo(Math.sqrt(N), within(1e-3));
      assertThat(matrix.times(right).distanceTo(right.times(lambda))).isLessThanOrEqualTo(allowed);
      assertThat(left.times(matrix).distanceTo(lambda.times(left))).isLessThanOrEqualTo(allowed);
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          T[B,9,9], s32[B,9], s32[B]                   | lapack_?getrf_ffi |
          T[B,9,9], s32[B]                             | lapack_?potrf_ffi | uplo = 85
          T[B,9,9], s32[B]                             | lapack_?potrf_ffi | uplo = 76
          T[B,9,9], T[B,9]                             | lapack_?geqrf_ffi |
          T[B,9,9], T[B,8], s32[B]                     | lapack_?gehrd_ffi | low = 1, high = 9
          T[B,9,9], R[B,9], R[B,8], T[B,8], s32[B]     | lapack_?hetrd_ffi | uplo = 85
          """)
  void complexFactorsAreTheEvaluators(String results, String target, String options) {
    assertAgrees(call(results, target, options == null ? "" : options, "a"));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          cholesky(a), lower=true
          cholesky(a), lower=false
          cholesky(negate(a)), lower=true
          """)
  void complexInstructionsAreTheEvaluators(String instruction) {
    assertAgrees(instruction);
  }

  @Test
  void callsOfTwoOperandsAreTheEvaluators() {
    String tall = "t = slice(a), slice={[0:2],[0:9],[0:4]}\n";
    assertAgrees(tall, "triangular-solve(a, t), left_side=true, lower=true, transpose_a=ADJOINT");
    assertAgrees(
        "t = slice(a), slice={[0:2],[0:4],[0:9]}\n",
        call(
            "T[B,4,9]",
            "lapack_?trsm_ffi",
            "side = 82, uplo = 85, trans_x = 84, diag = 85",
            "a, t"));
    assertAgrees(
        tall + "s = slice(T[B,81] reshape(a)), slice={[0:2],[1:4]}\n",
        call("T[B,9,4]", "lapack_?ungqr_ffi", "", "t, s"));
    assertAgrees(
        tall + "s = s32[B,4] broadcast(s32[] constant(0)), dimensions={}\n",
        call("T[B,9,4], s32[B,4], T[B,4]", "lapack_?geqp3_ffi", "", "t, s"));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          T[B,30,30], R[B,30], s32[B]                              | lapack_?syevd_ffi | uplo = 76
          T[1], R[B,30], T[B,30,30], T[B,30,30], s32[B]            | lapack_?gesdd_ffi | mode = 65
          T[B,30], T[B,30], C[B,30,30], C[B,30,30], s32[B]         | lapack_?geev_ffi  | compute_left = 78, compute_right = 86
          T[B,30,30], T[B,30,30], T[B,30], T[B,30], s32[], s32[B]  | lapack_?gees_ffi  | mode = 86, sort = 78
          """)
  void aMatrixThatIsNotFiniteFailsAlone(String results, String target, String options) {
    ArrayLiteral a =
        hard(ElementType.F32, (it, random) -> TestMatrix.hermitian(N, it, false, random));
    a.setDouble(N * N + N, Double.NaN);
    a.setDouble(3 * N * N + N, Double.POSITIVE_INFINITY);
    assertThat(run(results, target, options, a).getLast().toLongs())
        .containsExactly(0, 1, 0, 1, 0, 0, 0);
  }

  @Test
  void eigenvaluesAloneNeedNoVectors() {
    ArrayLiteral a =
        hard(ElementType.F64, (it, random) -> TestMatrix.hermitian(N, it, false, random));
    String both =
        "e = " + call("T[B,30,30], R[B,30], s32[B]", "lapack_?syevd_ffi", "uplo = 76", "a") + "\n";
    ArrayLiteral alone = runOn("cpu", both, "get-tuple-element(e), index=1", a).asArray();
    ArrayLiteral withVectors =
        run("T[B,30,30], R[B,30], s32[B]", "lapack_?syevd_ffi", "uplo = 76", a).get(1);
    for (int i = 0; i < BATCH; i++) {
      TestMatrix values = TestMatrix.diagonal(withVectors, i);
      assertThat(TestMatrix.diagonal(alone, i).distanceTo(values))
          .isLessThanOrEqualTo(bound(a.type()) * values.norm());
    }
  }

  @ParameterizedTest
  @CsvSource({"true, '9,200'", "false, '200,9'"})
  void manySidesAreSolvedInBlocks(boolean left, String sizes) {
    String sides =
        "i = R[B,%1$s] iota(), iota_dimension=%2$d\ns = complex(sine(i), cosine(i))\n"
            .formatted(sizes, left ? 2 : 1);
    assertAgrees(sides, "triangular-solve(a, s), left_side=%s, lower=true".formatted(left));
  }

  /** Memory that one run has given back is the next one's, which must find none of it there. */
  @Test
  void runsOfOneProgramLeaveNothingToEachOther() {
    String text = "ENTRY e { a = c64[1,128,128] parameter(0)\nROOT r = cholesky(a), lower=true }";
    var executable = ENGINE.compile(text, CompileOptions.on("cpu"));
    List<Literal> results =
        IntStream.of(4, 9, -1, 16)
            .mapToObj(it -> TestMatrix.of(128, 128, (i, j) -> Complex.of(i.equals(j) ? it : 0)))
            .map(it -> ENGINE.run(executable, TestMatrix.batch(ElementType.C64, List.of(it))))
            .toList();
    assertThat(results)
        .extracting(it -> Arrays.stream(it.asArray().toDoubles()).sum())
        .containsExactly(256.0, 384.0, Double.NaN, 512.0);
  }

  /** The eigenvalues of a chain of springs are known. */
  @Test
  void severalCallersAtOnceGetTheSameBits() {
    int n = 256;
    TestMatrix chain =
        TestMatrix.of(n, n, (i, j) -> Complex.of(i.equals(j) ? 2 : Math.abs(i - j) == 1 ? -1 : 0));
    ArrayLiteral a = TestMatrix.batch(ElementType.F64, List.of(chain));
    double[] want =
        IntStream.rangeClosed(1, n)
            .mapToDouble(k -> 2 - 2 * Math.cos(k * Math.PI / (n + 1)))
            .toArray();
    try (ExecutorService callers = Executors.newVirtualThreadPerTaskExecutor()) {
      List<CompletableFuture<List<ArrayLiteral>>> runs =
          IntStream.range(0, Integer.getInteger("callers", 4))
              .mapToObj(
                  _ ->
                      CompletableFuture.supplyAsync(
                          () ->
                              run(
                                  "T[B,256,256], R[B,256], s32[B]",
                                  "lapack_?syevd_ffi",
                                  "uplo = 76",
                                  a),
                          callers))
              .toList();
      for (var run : runs) {
        assertThat(run.join().get(1).toDoubles()).containsExactly(want, within(1e-13));
        assertThat(run.join()).isEqualTo(runs.getFirst().join());
      }
    }
  }

  @Test
  void aCancelledBatchStopsWaitingAndStartsNoMoreItems() {
    CompletableFuture<Void> release = new CompletableFuture<>();
    AtomicInteger started = new AtomicInteger();
    Runnable checkpoint =
        () -> {
          if (started.get() > 0) {
            throw new CancellationException();
          }
        };
    assertThatThrownBy(
            () ->
                LapackThreads.forEach(
                    1 << 20,
                    1e12,
                    _ -> {
                      started.incrementAndGet();
                      release.join();
                    },
                    checkpoint))
        .isInstanceOf(CancellationException.class);
    release.complete(null);
    LapackThreads.forEach(1, 1e12, _ -> {}, () -> {});
    assertThat(started).hasValueLessThanOrEqualTo(Runtime.getRuntime().availableProcessors());
  }

  private static void assertRebuilds(
      ArrayLiteral a, int item, TestMatrix left, TestMatrix middle, TestMatrix right) {
    TestMatrix matrix = TestMatrix.of(a, item);
    assertThat(left.times(middle).times(right).distanceTo(matrix))
        .as("item %d", item)
        .isLessThanOrEqualTo(bound(a.type()) * matrix.norm());
    assertThat(Math.max(left.skew(), right.adjoint().skew())).isLessThan(bound(a.type()));
  }

  private static double bound(ElementType type) {
    return 4 * N * (type.componentType() == ElementType.F32 ? Math.ulp(1f) : Math.ulp(1.0));
  }

  private static void assertAgrees(String root) {
    assertAgrees("", root);
  }

  /** On two positive definite matrices. */
  private static void assertAgrees(String before, String root) {
    Random random = new Random(1);
    List<TestMatrix> items =
        IntStream.range(0, 2)
            .mapToObj(
                _ ->
                    TestMatrix.of(
                        9,
                        9,
                        (_, _) ->
                            new Complex(random.nextGaussian() / 3, random.nextGaussian() / 3)))
            .map(it -> it.times(it.adjoint()))
            .toList();
    ArrayLiteral a = TestMatrix.batch(ElementType.C128, items);
    new Tolerance(1e-9, 1e-9)
        .assertClose(runOn("cpu", before, root, a), runOn("reference", before, root, a));
  }

  private static ArrayLiteral hard(
      ElementType type, BiFunction<Spectrum, Random, TestMatrix> maker) {
    Random random = new Random(1);
    return TestMatrix.batch(
        type,
        Arrays.stream(Spectrum.values())
            .map(it -> maker.apply(it, random))
            .collect(Collectors.toList()));
  }

  private static String call(String results, String target, String options, String operands) {
    return "%s custom-call(%s), custom_call_target=\"%s\", backend_config={%s}"
        .formatted(
            results.contains(" ") ? "(" + results + ")" : results, operands, target, options);
  }

  private static List<ArrayLiteral> run(
      String results, String target, String options, ArrayLiteral a) {
    return runOn("cpu", "", call(results, target, options, "a"), a).leaves();
  }

  private static Literal runOn(String platform, String before, String root, ArrayLiteral a) {
    ElementType type = a.type();
    boolean single = type.componentType() == ElementType.F32;
    String text =
        "ENTRY e { a = %s parameter(0)\n%sROOT r = %s }"
            .formatted(a.shape(), before, root)
            .replace("T[", type + "[")
            .replace("R[", type.componentType() + "[")
            .replace("C[", single ? "c64[" : "c128[")
            .replace("[B", "[" + a.shape().dimension(0))
            .replace('?', (type.isComplex() ? "cz" : "sd").charAt(single ? 0 : 1));
    return ENGINE.run(ENGINE.compile(text, CompileOptions.on(platform)), a);
  }
}
