package dev.millrace.runtime.lapack;

import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.CallOptions;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The calls of LAPACK, each on column-major copies of one item's arrays. */
final class Routines {
  /** One that any solver has, or one of OpenBLAS alone. */
  sealed interface Routine {}

  record OfSolver(BiConsumer<Routines, DenseSolver> body) implements Routine {}

  record OfOpenBlas(BiConsumer<Routines, OpenBlas> body) implements Routine {}

  private final BatchItem item;
  private final Workspace workspace;
  private final ElementType type;
  private final int m;
  private final int n;
  private final List<Runnable> copiesBack = new ArrayList<>();

  private Routines(BatchItem item, Workspace workspace) {
    this.item = item;
    this.workspace = workspace;
    ArrayShape matrix = item.operands().getFirst().shape();
    type = matrix.type();
    m = (int) matrix.dimension(0);
    n = (int) matrix.dimension(1);
  }

  static void run(Consumer<Routines> routine, BatchItem item) {
    try (Workspace workspace = new Workspace()) {
      Routines routines = new Routines(item, workspace);
      routine.accept(routines);
      routines.copiesBack.forEach(Runnable::run);
    }
  }

  /**
   * The routine for an instruction, if there is one. Real factorizations are compiled instead.
   *
   * @param firstIsRead whether anything reads the instruction's first result
   */
  static @Nullable Routine of(Instruction instruction, boolean firstIsRead) {
    return switch (instruction.attributes()) {
      case Attributes.Cholesky(boolean lower) when isComplex(instruction) ->
          new OfSolver((it, solver) -> it.choleskyOrNaN(solver, lower));
      case Attributes.TriangularSolve solve when isComplex(instruction) ->
          new OfOpenBlas((it, library) -> it.solve(library, solve));
      default ->
          instruction.opcode() == Opcode.CUSTOM_CALL ? ofCall(instruction, firstIsRead) : null;
    };
  }

  private static @Nullable Routine ofCall(Instruction call, boolean firstIsRead) {
    CallOptions options = CallOptions.of(call);
    return switch (CustomCallTarget.of(call)) {
      case HERMITIAN_EIGEN ->
          new OfSolver(
              (it, solver) -> it.status(it.hermitianEigen(solver, options.lower(), firstIsRead)));
      case JACOBI_EIGEN ->
          new OfSolver(
              (it, solver) -> it.hermitianEigenOrNaN(solver, options.lower(), firstIsRead));
      case SVD -> new OfSolver((it, solver) -> it.singularValues(solver, options, true));
      case JACOBI_SVD ->
          options.isSet("transposed")
              ? null
              : new OfSolver((it, solver) -> it.singularValues(solver, options, false));
      case EIGEN -> new OfOpenBlas((it, library) -> it.eigen(library, options));
      case PACKED_EIGEN -> new OfOpenBlas((it, library) -> it.packedEigen(library, options));
      case SCHUR -> new OfOpenBlas(Routines::schur);
      case HESSENBERG -> new OfOpenBlas(Routines::hessenberg);
      case TRIDIAGONAL -> new OfOpenBlas((it, library) -> it.tridiagonal(library, options.lower()));
      case PIVOTED_QR -> new OfOpenBlas(Routines::pivotedQr);
      default -> ofComplexCall(call, options);
    };
  }

  private static @Nullable Routine ofComplexCall(Instruction call, CallOptions options) {
    Routine routine =
        switch (CustomCallTarget.of(call)) {
          case LU ->
              new OfSolver((it, solver) -> it.status(solver.lu(it.inOut(0, 0), it.out(1).data())));
          case CHOLESKY ->
              new OfSolver(
                  (it, solver) -> it.status(solver.cholesky(it.inOut(0, 0), options.lower())));
          case QR -> new OfSolver((it, solver) -> solver.qr(it.inOut(0, 0), it.out(1).data()));
          case HOUSEHOLDER_PRODUCT -> new OfSolver(Routines::householderProduct);
          case TRIANGULAR_SOLVE ->
              call.operands().size() == 2
                  ? new OfOpenBlas((it, library) -> it.solve(library, options.triangularSolve()))
                  : null;
          default -> null;
        };
    return routine != null && isComplex(call) ? routine : null;
  }

  private static boolean isComplex(Instruction instruction) {
    return instruction.operand(0).arrayShape().type().isComplex();
  }

  private int hermitianEigen(DenseSolver solver, boolean lower, boolean wantsVectors) {
    return solver.hermitianEigen(
        wantsVectors ? inOut(0, 0) : in(0), lower, wantsVectors, out(1).data());
  }

  private void hermitianEigenOrNaN(DenseSolver solver, boolean lower, boolean wantsVectors) {
    if (hermitianEigen(solver, lower, wantsVectors) != 0) {
      copiesBack.clear();
      fillWithNaN(item.result(0));
      fillWithNaN(item.result(1));
    }
  }

  /** The Jacobi routine of cuSOLVER gives the right vectors themselves, not their adjoint. */
  private void singularValues(DenseSolver solver, CallOptions options, boolean adjointOfRight) {
    CallOptions.SingularVectors wanted = options.singularVectors();
    int rank = Math.min(m, n);
    int lefts =
        switch (wanted) {
          case NONE -> 0;
          case THIN -> rank;
          case FULL -> m;
        };
    int rights = wanted == CallOptions.SingularVectors.FULL ? n : lefts;
    char job =
        switch (wanted) {
          case NONE -> 'N';
          case THIN -> 'S';
          case FULL -> 'A';
        };
    ColumnMajor left = workspace.matrix(type, m, lefts);
    ColumnMajor adjoint = workspace.matrix(type, rights, n);
    boolean turns = m < n && !solver.takesWideMatrices();
    if (turns) {
      // By columns, a matrix's rows are its transpose, and so are those of the two factors.
      ColumnMajor transposed = workspace.matrixToOverwrite(type, n, m);
      transposed.data().copyFrom(item.operandData(0));
      status(
          solver.singularValues(
              transposed,
              job,
              out(1).data(),
              new ColumnMajor(type, n, rights, adjoint.data()),
              new ColumnMajor(type, lefts, m, left.data())));
    } else {
      status(solver.singularValues(in(0), job, out(1).data(), left, adjoint));
    }
    if (job == 'N') {
      return;
    }
    boolean swapped = options.isSet("transposed");
    store(left, turns, item.resultData(swapped ? 3 : 2));
    if (adjointOfRight) {
      store(adjoint, turns, item.resultData(swapped ? 2 : 3));
    } else {
      store(
          new ColumnMajor(type, turns ? n : rights, turns ? rights : n, adjoint.data()),
          !turns,
          item.resultData(3));
      conjugate(item.result(3));
    }
  }

  private static void store(ColumnMajor matrix, boolean asItLies, MemorySegment result) {
    if (asItLies) {
      result.copyFrom(matrix.data());
    } else {
      matrix.copyToRows(result);
    }
  }

  private void eigen(OpenBlas library, CallOptions options) {
    char left = options.wantsEigenvectors("left") ? 'V' : 'N';
    char right = options.wantsEigenvectors("right") ? 'V' : 'N';
    ColumnMajor a = in(0);
    if (type.isComplex()) {
      status(
          library.lapack(
              a,
              "geev",
              left,
              right,
              n,
              a.data(),
              n,
              out(0).data(),
              out(1).data(),
              n,
              out(2).data(),
              n));
      return;
    }
    ColumnMajor lefts = workspace.matrix(type, n, left == 'V' ? n : 0);
    ColumnMajor rights = workspace.matrix(type, n, right == 'V' ? n : 0);
    ColumnMajor imaginary = out(1);
    status(
        library.lapack(
            a,
            "geev",
            left,
            right,
            n,
            a.data(),
            n,
            out(0).data(),
            imaginary.data(),
            lefts.data(),
            n,
            rights.data(),
            n));
    unpackPairs(lefts, literal(imaginary), item.result(2));
    unpackPairs(rights, literal(imaginary), item.result(3));
  }

  private void packedEigen(OpenBlas library, CallOptions options) {
    char left = options.wantsEigenvectors("left") ? 'V' : 'N';
    char right = options.wantsEigenvectors("right") ? 'V' : 'N';
    ColumnMajor a = in(0);
    if (type.isComplex()) {
      status(
          library.lapack(
              a,
              "geev",
              left,
              right,
              n,
              a.data(),
              n,
              out(1).data(),
              out(2).data(),
              n,
              out(3).data(),
              n));
      return;
    }
    ArrayLiteral re = literal(workspace.matrix(type, n, 1));
    ArrayLiteral im = literal(workspace.matrix(type, n, 1));
    status(
        library.lapack(
            a,
            "geev",
            left,
            right,
            n,
            a.data(),
            n,
            re.data(),
            im.data(),
            out(2).data(),
            n,
            out(3).data(),
            n));
    ArrayLiteral values = item.result(1);
    for (long i = 0; i < n; i++) {
      values.setLong(2 * i, re.getLong(i));
      values.setLong(2 * i + 1, im.getLong(i));
    }
  }

  private void schur(OpenBlas library) {
    MemorySegment sorted = workspace.array(ElementType.S32, 1);
    ColumnMajor a = inOut(0, 0);
    status(
        type.isComplex()
            ? library.lapack(
                a, "gees", 'V', 'N', NULL, n, a.data(), n, sorted, out(2).data(), out(1).data(), n)
            : library.lapack(
                a,
                "gees",
                'V',
                'N',
                NULL,
                n,
                a.data(),
                n,
                sorted,
                out(2).data(),
                out(3).data(),
                out(1).data(),
                n));
  }

  private void hessenberg(OpenBlas library) {
    ColumnMajor a = inOut(0, 0);
    status(library.lapack(a, "gehrd", n, 1, n, a.data(), n, out(1).data()));
  }

  private void tridiagonal(OpenBlas library, boolean lower) {
    ColumnMajor a = inOut(0, 0);
    String name = type.isComplex() ? "hetrd" : "sytrd";
    status(
        library.lapack(
            a,
            name,
            lower ? 'L' : 'U',
            n,
            a.data(),
            n,
            out(1).data(),
            out(2).data(),
            out(3).data()));
  }

  private void pivotedQr(OpenBlas library) {
    ColumnMajor a = inOut(0, 0);
    library.lapack(a, "geqp3", m, n, a.data(), m, inOut(1, 1).data(), out(2).data());
  }

  private void choleskyOrNaN(DenseSolver solver, boolean lower) {
    ColumnMajor factor = inOut(0, 0);
    if (solver.cholesky(factor, lower) != 0) {
      fillWithNaN(literal(factor));
      return;
    }
    for (long column = 0; column < n; column++) {
      long first = column * n + (lower ? 0 : column + 1);
      long count = lower ? column : n - 1 - column;
      factor.data().asSlice(first * type.bytes(), count * type.bytes()).fill((byte) 0);
    }
  }

  private void householderProduct(DenseSolver solver) {
    ColumnMajor scales = in(1);
    solver.householderProduct(inOut(0, 0), scales.rows(), scales.data());
  }

  /**
   * CBLAS takes rows as they lie, and the sides are independent. The numbers are its enumerations.
   */
  private void solve(OpenBlas library, Attributes.TriangularSolve solve) {
    int rows = (int) item.operand(1).shape().dimension(0);
    int columns = (int) item.operand(1).shape().dimension(1);
    ColumnMajor a = workspace.matrixToOverwrite(type, n, n);
    a.data().copyFrom(item.operandData(0));
    MemorySegment sides =
        workspace
            .matrixToOverwrite(type, /* rows= */ columns, /* columns= */ rows)
            .data()
            .copyFrom(item.operandData(1));
    long sideBytes = (solve.leftSide() ? 1L : columns) * type.bytes();
    LapackThreads.inBlocks(
        solve.leftSide() ? columns : rows,
        (from, to) ->
            library.call(
                "cblas_" + a.letter() + "trsm",
                OpenBlas.ROW_MAJOR,
                solve.leftSide() ? 141 : 142,
                solve.lower() ? 122 : 121,
                switch (solve.transpose()) {
                  case NO_TRANSPOSE -> 111;
                  case TRANSPOSE -> 112;
                  case ADJOINT -> 113;
                },
                solve.unitDiagonal() ? 132 : 131,
                solve.leftSide() ? rows : to - from,
                solve.leftSide() ? to - from : columns,
                OpenBlas.scalar(type, 1),
                a.data(),
                n,
                sides.asSlice(from * sideBytes),
                columns));
    item.resultData(0).copyFrom(sides);
  }

  private ColumnMajor in(int operand) {
    ArrayShape shape = item.operands().get(operand).shape();
    ColumnMajor copy = workspace.matrixToOverwrite(shape.type(), rows(shape), columns(shape));
    copy.fillFromRows(item.operandData(operand));
    return copy;
  }

  private ColumnMajor out(int result) {
    ArrayShape shape = item.results().get(result).shape();
    return copiedTo(result, workspace.matrix(shape.type(), rows(shape), columns(shape)));
  }

  private ColumnMajor inOut(int operand, int result) {
    return copiedTo(result, in(operand));
  }

  private ColumnMajor copiedTo(int result, ColumnMajor from) {
    copiesBack.add(() -> from.copyToRows(item.resultData(result)));
    return from;
  }

  private static int rows(ArrayShape shape) {
    return (int) (shape.rank() == 2 ? shape.dimension(0) : shape.elementCount());
  }

  /** A vector is one column. */
  private static int columns(ArrayShape shape) {
    return shape.rank() == 2 ? (int) shape.dimension(1) : 1;
  }

  private static ArrayLiteral literal(ColumnMajor matrix) {
    return new ArrayLiteral(
        ArrayShape.of(matrix.type(), matrix.columns(), matrix.rows()), matrix.data());
  }

  private void status(int info) {
    item.resultData(item.results().size() - 1).set(JAVA_INT_UNALIGNED, 0, info);
  }

  private static void fillWithNaN(ArrayLiteral array) {
    for (long i = 0; i < array.positions(); i++) {
      array.setDouble(i, Double.NaN);
    }
  }

  private static void conjugate(ArrayLiteral array) {
    for (long i = 1; array.type().isComplex() && i < array.positions(); i += 2) {
      array.setDouble(i, -array.getDouble(i));
    }
  }

  /** A conjugate pair of vectors comes as a real and an imaginary column. */
  private void unpackPairs(ColumnMajor vectors, ArrayLiteral imaginaryValues, ArrayLiteral to) {
    ArrayLiteral packed = literal(vectors);
    double[] parts = imaginaryValues.toDoubles();
    for (long at = 0; at < packed.positions(); at++) {
      int column = (int) (at / n);
      long target = 2 * (at % n * n + column);
      if (parts[column] > 0 && column + 1 < n) {
        to.setLong(target, packed.getLong(at));
        to.setLong(target + 1, packed.getLong(at + n));
      } else if (parts[column] < 0 && column > 0) {
        to.setLong(target, packed.getLong(at - n));
        to.setDouble(target + 1, -packed.getDouble(at));
      } else {
        to.setLong(target, packed.getLong(at));
      }
    }
  }
}
