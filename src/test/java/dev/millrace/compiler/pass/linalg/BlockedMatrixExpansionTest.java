package dev.millrace.compiler.pass.linalg;

import static dev.millrace.tensor.ElementType.F32;
import static dev.millrace.tensor.ElementType.F64;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.compiler.pass.Passes;
import dev.millrace.compiler.pass.Rewrites;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.text.HloPrinter;
import dev.millrace.hlo.verify.HloVerifier;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Literal;
import dev.millrace.testing.Tolerance;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The compiled loops against the evaluator, at sizes on both sides of a strip and of a stage. */
class BlockedMatrixExpansionTest {
  private static final Engine ENGINE = Engine.create();

  private final Random random = new Random(1);

  private interface Entries {
    double at(int matrix, int row, int column);
  }

  @AfterAll
  static void close() {
    ENGINE.close();
  }

  @ParameterizedTest
  @CsvSource({"F32, 1, 9", "F64, 9, 16", "F32, 11, 32", "F64, 2, 53", "F32, 1, 275"})
  void choleskyReadsOneTriangle(ElementType type, int count, int size) {
    ArrayLiteral lower = lowerTriangles(type, count, size);
    check("%s cholesky(a), lower=true".formatted(lower.shape()), lower);
    ArrayLiteral upper = transposed(lower);
    check("%s cholesky(a), lower=false".formatted(upper.shape()), upper);
  }

  @ParameterizedTest
  @CsvSource({"9, 20, 0", "9, 20, 17", "3, 150, 31", "3, 150, 140"})
  void aMatrixThatIsNotPositiveFailsAlone(int count, int size, int row) {
    ArrayLiteral a = lowerTriangles(F64, count, size);
    a.setDouble(((long) size + row) * size + row, -1);
    check("%s cholesky(a), lower=true".formatted(a.shape()), a);

    String call =
        "(%s, s32[%d]) custom-call(a), custom_call_target=\"lapack_dpotrf_ffi\", backend_config={uplo = 76}"
            .formatted(a.shape(), count);
    long[] status = check(call, a).leaves().get(1).toLongs();
    assertThat(status).startsWith(0, row + 1, 0);
  }

  @ParameterizedTest
  @CsvSource({
    "1, 9, 9",
    "10, 20, 31",
    "8, 32, 17",
    "2, 40, 3",
    "2, 3, 40",
    "1, 150, 150",
    "2, 300, 131",
    "1, 144, 200"
  })
  void luHasTheSamePivots(int count, int rows, int columns) {
    check(lu(count, rows, columns), noise(F64, count, rows, columns));
  }

  @Test
  void luInSinglePrecision() {
    // One large entry in each column, so that rounding cannot change a pivot.
    check(
        "(f32[2,150,150], s32[2,150], s32[2,150]) custom-call(a), custom_call_target=\"LuDecomposition\"",
        matrices(F32, 2, 150, 150, (m, i, j) -> noise() + ((7 * i + m) % 150 == j ? 40 : 0)));
  }

  @ParameterizedTest
  @CsvSource({"8, 12, 0", "3, 40, 21", "3, 140, 135"})
  void aSingularMatrixIsReportedAndStaysFinite(int count, int size, int column) {
    ArrayLiteral a =
        matrices(F64, count, size, size, (m, _, j) -> m == 1 && j == column ? 0 : noise());
    List<ArrayLiteral> results = check(lu(count, size, size), a).leaves();
    assertThat(results.get(2).toLongs()).startsWith(0, column + 1, 0);
  }

  @ParameterizedTest
  @CsvSource({
    "F32, 1, 1, 1",
    "F32, 20, 6, 4",
    "F64, 9, 19, 30",
    "F32, 2, 70, 33",
    "F64, 1, 200, 150",
    "F64, 1, 130, 170"
  })
  void qrHasTheSameReflections(ElementType type, int count, int rows, int columns) {
    ArrayLiteral a = noise(type, count, rows, columns);
    List<ArrayLiteral> factored = check(qr(a), a).leaves();
    if (rows >= columns) {
      check(
          "%s custom-call(a, b), custom_call_target=\"cusolver_orgqr_ffi\"".formatted(a.shape()),
          factored.get(0),
          factored.get(1));
    }
  }

  @Test
  void aFullBasisComesFromFewerReflections() {
    ArrayLiteral a = noise(F64, 1, 40, 40);
    ArrayLiteral scales = ArrayLiteral.allocate(ArrayShape.of(F64, List.of(1L, 18L)));
    IntStream.range(0, 18).forEach(i -> scales.setDouble(i, 0.1));
    check("f64[1,40,40] custom-call(a, b), custom_call_target=\"lapack_dorgqr_ffi\"", a, scales);
  }

  @ParameterizedTest
  @ValueSource(doubles = {1e-30, 1e30})
  void squaresNeitherOverflowNorVanish(double scale) {
    ArrayLiteral a = matrices(F32, 1, 30, 12, (_, _, j) -> j == 3 ? 0 : scale * noise());
    ArrayLiteral scales = run(module(qr(a), a), a).leaves().get(1);
    new Tolerance(1e-5, 0)
        .assertClose(scales, Rewrites.evaluate(module(qr(a), a), List.of(a)).leaves().get(1));
  }

  @ParameterizedTest
  @CsvSource({
    "F32, 1, 9, 1, true, true, NO_TRANSPOSE, false",
    "F64, 9, 32, 5, true, false, NO_TRANSPOSE, true",
    "F32, 8, 17, 20, false, true, NO_TRANSPOSE, false",
    "F64, 2, 50, 3, false, false, TRANSPOSE, false",
    "F32, 1, 275, 40, true, true, ADJOINT, false",
    "F64, 1, 150, 7, false, true, TRANSPOSE, true",
    "F32, 1, 144, 1, true, false, TRANSPOSE, false",
    "F64, 3, 33, 33, false, false, NO_TRANSPOSE, false"
  })
  void solvesReadOneTriangle(
      ElementType type,
      int count,
      int size,
      int sides,
      boolean left,
      boolean lower,
      String transpose,
      boolean unit) {
    ArrayLiteral a = lowerTriangles(type, count, size);
    for (long i = 0; unit && i < (long) count * size; i++) {
      a.setDouble(i * size + i % size, Double.NaN);
    }
    ArrayLiteral b = left ? noise(type, count, size, sides) : noise(type, count, sides, size);
    check(
        "%s triangular-solve(a, b), left_side=%s, lower=%s, transpose_a=%s, unit_diagonal=%s"
            .formatted(b.shape(), left, lower, transpose, unit),
        lower ? a : transposed(a),
        b);
  }

  @Test
  void aNanSpoilsOnlyTheUnknownsThatDependOnIt() {
    ArrayLiteral a = lowerTriangles(F32, 1, 150);
    a.setDouble(140 * 150 + 20, Double.NaN);
    ArrayLiteral b = matrices(F32, 1, 150, 3, (_, i, j) -> i == 37 && j == 1 ? Double.NaN : 1);
    check("f32[1,150,3] triangular-solve(a, b), left_side=true, lower=true", a, b);
  }

  @Test
  void lapackSolvesFromTheRight() {
    check(
        "f32[1,4,40] custom-call(a, b), custom_call_target=\"lapack_strsm_ffi\","
            + " backend_config={side = 82, uplo = 76, diag = 78, trans_x = 84}",
        lowerTriangles(F32, 1, 40),
        noise(F32, 1, 4, 40));
  }

  @Test
  void theCodeDoesNotGrowWithTheMatrix() {
    assertThat(instructionsOfCholesky(65536)).isEqualTo(instructionsOfCholesky(1024));
  }

  @Test
  void pastTheLimitTheRestStay() {
    String chain =
        IntStream.rangeClosed(1, 66)
            .mapToObj(n -> "v%d = f32[1024,1024] cholesky(v%d), lower=true\n".formatted(n, n - 1))
            .collect(Collectors.joining("", "v0 = f32[1024,1024] parameter(0)\n", ""));
    expand(Rewrites.parse(chain)).has(2, Opcode.CHOLESKY);
  }

  private static long instructionsOfCholesky(int size) {
    String text =
        "a = f32[%d,%1$d] parameter(0)  r = f32[%1$d,%1$d] cholesky(a), lower=true".formatted(size);
    return expand(Rewrites.parse(text)).output().computations().stream()
        .mapToLong(computation -> computation.instructions().size())
        .sum();
  }

  private static Rewrites expand(HloModule module) {
    return new Rewrites(Passes.run(module, false, (_, stage) -> HloVerifier.verify(stage)));
  }

  /** The instruction's operands are named {@code a} and {@code b}. */
  private static Literal check(String instruction, ArrayLiteral... operands) {
    HloModule module = module(instruction, operands);
    expand(module).hasNo(Opcode.CHOLESKY, Opcode.TRIANGULAR_SOLVE, Opcode.CUSTOM_CALL);
    Literal result = run(module, operands);
    double error = operands[0].type() == F32 ? 2e-5 : 1e-10;
    new Tolerance(error, error).assertClose(result, Rewrites.evaluate(module, List.of(operands)));
    return result;
  }

  private static HloModule module(String instruction, ArrayLiteral... operands) {
    return Rewrites.parse(
        IntStream.range(0, operands.length)
            .mapToObj(n -> "%c = %s parameter(%d)\n".formatted('a' + n, operands[n].shape(), n))
            .collect(Collectors.joining("", "", "ROOT r = " + instruction)));
  }

  private static Literal run(HloModule module, ArrayLiteral... operands) {
    return ENGINE
        .invoke(ENGINE.compile(HloPrinter.print(module), CompileOptions.on("cpu")))
        .arguments(operands)
        .run()
        .literal();
  }

  private static String lu(int count, int rows, int columns) {
    return "(f64[%d,%d,%d], s32[%1$d,%d], s32[%1$d]) custom-call(a), custom_call_target=\"lapack_dgetrf_ffi\""
        .formatted(count, rows, columns, Math.min(rows, columns));
  }

  private static String qr(ArrayLiteral a) {
    ArrayShape shape = a.shape();
    List<Long> scales =
        List.of(shape.dimension(0), Math.min(shape.dimension(1), shape.dimension(2)));
    return "(%s, %s) custom-call(a), custom_call_target=\"Qr\""
        .formatted(shape, ArrayShape.of(a.type(), scales));
  }

  /** Positive definite and well conditioned. The triangle that must not be read is NaN. */
  private ArrayLiteral lowerTriangles(ElementType type, int count, int size) {
    return matrices(
        type,
        count,
        size,
        size,
        (_, i, j) -> j > i ? Double.NaN : j == i ? 3 + noise() / 2 : noise() / Math.sqrt(size));
  }

  private static ArrayLiteral transposed(ArrayLiteral squares) {
    int size = (int) squares.shape().dimension(1);
    return matrices(
        squares.type(),
        (int) squares.shape().dimension(0),
        size,
        size,
        (m, i, j) -> squares.getDouble(((long) m * size + j) * size + i));
  }

  private ArrayLiteral noise(ElementType type, int count, int rows, int columns) {
    return matrices(type, count, rows, columns, (_, _, _) -> noise());
  }

  private double noise() {
    return random.nextDouble(-1, 1);
  }

  private static ArrayLiteral matrices(
      ElementType type, int count, int rows, int columns, Entries entries) {
    ArrayLiteral array =
        ArrayLiteral.allocate(
            ArrayShape.of(type, List.of((long) count, (long) rows, (long) columns)));
    for (int n = 0; n < array.positions(); n++) {
      array.setDouble(n, entries.at(n / columns / rows, n / columns % rows, n % columns));
    }
    return array;
  }
}
