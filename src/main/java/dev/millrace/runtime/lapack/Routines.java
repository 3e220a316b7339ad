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
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The calls of LAPACK's row-major C interface, each on native copies of one item's arrays. */
final class Routines {
  private static final int ROW_MAJOR = 101;
  private static final int OUT_OF_MEMORY = -1010;

  /** Kernels may add in another order at another alignment. */
  private static final int ALIGNMENT = 64;

  private final OpenBlas library;
  private final BatchItem item;
  private final Arena arena;
  private final ElementType type;
  private final int m;
  private final int n;
  private final List<Runnable> copiesBack = new ArrayList<>();

  private Routines(OpenBlas library, BatchItem item, Arena arena) {
    this.library = library;
    this.item = item;
    this.arena = arena;
    ArrayShape matrix = item.operands().getFirst().shape();
    type = matrix.type();
    m = (int) matrix.dimension(0);
    n = (int) matrix.dimension(1);
  }

  static void run(Consumer<Routines> routine, OpenBlas library, BatchItem item) {
    try (Arena arena = Arena.ofConfined()) {
      routine.accept(new Routines(library, item, arena));
    }
  }

  /** The routine for an instruction, if there is one. Real factorizations are compiled instead. */
  static @Nullable Consumer<Routines> of(Instruction instruction) {
    return switch (instruction.attributes()) {
      case Attributes.Cholesky(boolean lower) when isComplex(instruction) ->
          it -> it.choleskyOrNaN(lower);
      case Attributes.TriangularSolve solve when isComplex(instruction) -> it -> it.solve(solve);
      default -> instruction.opcode() == Opcode.CUSTOM_CALL ? ofCall(instruction) : null;
    };
  }

  private static @Nullable Consumer<Routines> ofCall(Instruction call) {
    CallOptions options = CallOptions.of(call);
    CustomCallTarget target = CustomCallTarget.of(call);
    return switch (target) {
      case HERMITIAN_EIGEN -> it -> it.status(it.hermitianEigen(options.lower()));
      case JACOBI_EIGEN -> it -> it.hermitianEigenOrNaN(options.lower());
      case SVD -> it -> it.singularValues(options, true);
      case JACOBI_SVD ->
          options.isSet("transposed") ? null : it -> it.singularValues(options, false);
      case EIGEN -> it -> it.eigen(options);
      case PACKED_EIGEN -> it -> it.packedEigen(options);
      case SCHUR -> Routines::schur;
      case HESSENBERG -> Routines::hessenberg;
      case TRIDIAGONAL -> it -> it.tridiagonal(options.lower());
      case PIVOTED_QR -> Routines::pivotedQr;
      case LU -> isComplex(call) ? Routines::lu : null;
      case CHOLESKY -> isComplex(call) ? it -> it.status(it.cholesky(options.lower())) : null;
      case QR -> isComplex(call) ? Routines::qr : null;
      case HOUSEHOLDER_PRODUCT -> isComplex(call) ? Routines::householderProduct : null;
      case TRIANGULAR_SOLVE ->
          isComplex(call) && call.operands().size() == 2
              ? it -> it.solve(options.triangularSolve())
              : null;
      default -> null;
    };
  }

  private static boolean isComplex(Instruction instruction) {
    return instruction.operand(0).arrayShape().type().isComplex();
  }

  private int hermitianEigen(boolean lower) {
    String name = type.isComplex() ? "heevd" : "syevd";
    return call(name, 'V', triangle(lower), n, inOut(0, 0), n, out(1));
  }

  private void hermitianEigenOrNaN(boolean lower) {
    if (hermitianEigen(lower) != 0) {
      fillWithNaN(item.result(0));
      fillWithNaN(item.result(1));
    }
  }

  /** The Jacobi routine of cuSOLVER gives the right vectors themselves, not their adjoint. */
  private void singularValues(CallOptions options, boolean adjointOfRight) {
    if (options.singularVectors() == CallOptions.SingularVectors.NONE) {
      status(call("gesdd", 'N', m, n, in(0), n, out(1), NULL, m, NULL, n));
      return;
    }
    boolean full = options.singularVectors() == CallOptions.SingularVectors.FULL;
    boolean transposed = options.isSet("transposed");
    int rank = Math.min(m, n);
    ArrayLiteral adjoint = temporary(type, adjointOfRight ? 0 : full ? n : rank, n);
    MemorySegment left = out(transposed ? 3 : 2);
    MemorySegment right = adjointOfRight ? out(transposed ? 2 : 3) : adjoint.data();
    status(
        call("gesdd", full ? 'A' : 'S', m, n, in(0), n, out(1), left, full ? m : rank, right, n));
    if (!adjointOfRight) {
      storeAdjoint(adjoint, item.result(3));
    }
  }

  private void eigen(CallOptions options) {
    char left = options.wantsEigenvectors("left") ? 'V' : 'N';
    char right = options.wantsEigenvectors("right") ? 'V' : 'N';
    if (type.isComplex()) {
      status(call("geev", left, right, n, in(0), n, out(0), out(1), n, out(2), n));
      return;
    }
    ArrayLiteral lefts = temporary(type, left == 'V' ? n : 0, n);
    ArrayLiteral rights = temporary(type, right == 'V' ? n : 0, n);
    status(
        call("geev", left, right, n, in(0), n, out(0), out(1), lefts.data(), n, rights.data(), n));
    unpackPairs(lefts, item.result(1), item.result(2));
    unpackPairs(rights, item.result(1), item.result(3));
  }

  private void packedEigen(CallOptions options) {
    char left = options.wantsEigenvectors("left") ? 'V' : 'N';
    char right = options.wantsEigenvectors("right") ? 'V' : 'N';
    if (type.isComplex()) {
      status(call("geev", left, right, n, in(0), n, out(1), out(2), n, out(3), n));
      return;
    }
    ArrayLiteral re = temporary(type, 1, n);
    ArrayLiteral im = temporary(type, 1, n);
    status(call("geev", left, right, n, in(0), n, re.data(), im.data(), out(2), n, out(3), n));
    ArrayLiteral values = item.result(1);
    for (long i = 0; i < n; i++) {
      values.setLong(2 * i, re.getLong(i));
      values.setLong(2 * i + 1, im.getLong(i));
    }
  }

  private void schur() {
    MemorySegment sorted = arena.allocate(Integer.BYTES, Integer.BYTES);
    status(
        type.isComplex()
            ? call("gees", 'V', 'N', NULL, n, inOut(0, 0), n, sorted, out(2), out(1), n)
            : call("gees", 'V', 'N', NULL, n, inOut(0, 0), n, sorted, out(2), out(3), out(1), n));
  }

  private void hessenberg() {
    status(call("gehrd", n, 1, n, inOut(0, 0), n, out(1)));
  }

  private void tridiagonal(boolean lower) {
    String name = type.isComplex() ? "hetrd" : "sytrd";
    status(call(name, triangle(lower), n, inOut(0, 0), n, out(1), out(2), out(3)));
  }

  private void pivotedQr() {
    call("geqp3", m, n, inOut(0, 0), n, inOut(1, 1), out(2));
  }

  private void lu() {
    status(call("getrf", m, n, inOut(0, 0), n, out(1)));
  }

  private int cholesky(boolean lower) {
    return call("potrf", triangle(lower), n, inOut(0, 0), n);
  }

  private void choleskyOrNaN(boolean lower) {
    ArrayLiteral factor = item.result(0);
    if (cholesky(lower) != 0) {
      fillWithNaN(factor);
      return;
    }
    for (long row = 0; row < n; row++) {
      long first = row * n + (lower ? row + 1 : 0);
      long count = lower ? n - 1 - row : row;
      factor.data().asSlice(first * type.bytes(), count * type.bytes()).fill((byte) 0);
    }
  }

  private void qr() {
    call("geqrf", m, n, inOut(0, 0), n, out(1));
  }

  private void householderProduct() {
    call("ungqr", m, n, (int) item.operand(1).shape().elementCount(), inOut(0, 0), n, in(1));
  }

  /** The numbers are CBLAS's enumerations. */
  private void solve(Attributes.TriangularSolve solve) {
    ArrayShape sides = item.operand(1).shape();
    ArrayLiteral one = temporary(type, 1, 1);
    one.setDouble(0, 1);
    library.call(
        "cblas_" + letter() + "trsm",
        ROW_MAJOR,
        solve.leftSide() ? 141 : 142,
        solve.lower() ? 122 : 121,
        switch (solve.transpose()) {
          case NO_TRANSPOSE -> 111;
          case TRANSPOSE -> 112;
          case ADJOINT -> 113;
        },
        solve.unitDiagonal() ? 132 : 131,
        (int) sides.dimension(0),
        (int) sides.dimension(1),
        one.data(),
        in(0),
        n,
        inOut(1, 0),
        (int) sides.dimension(1));
    copiesBack.forEach(Runnable::run);
  }

  /** Calls the routine for this type, fills the results that it was given, and gives its status. */
  private int call(String name, Object... arguments) {
    Object[] all = new Object[arguments.length + 1];
    all[0] = ROW_MAJOR;
    System.arraycopy(arguments, 0, all, 1, arguments.length);
    int status = library.call("LAPACKE_" + letter() + name, all);
    if (status <= OUT_OF_MEMORY) {
      throw new MillraceException(
          Fault.TOO_LARGE, "the host has no memory for " + name + " of " + m + " by " + n);
    }
    if (status < 0) {
      throw new IllegalStateException(name + " refuses its argument " + -status);
    }
    copiesBack.forEach(Runnable::run);
    return status;
  }

  private char letter() {
    return (type.isComplex() ? "cz" : "sd").charAt(type.componentType() == ElementType.F32 ? 0 : 1);
  }

  private static char triangle(boolean lower) {
    return lower ? 'L' : 'U';
  }

  private MemorySegment in(int operand) {
    MemorySegment data = item.operandData(operand);
    return arena.allocate(data.byteSize(), ALIGNMENT).copyFrom(data);
  }

  private MemorySegment out(int result) {
    return fill(result, arena.allocate(item.resultData(result).byteSize(), ALIGNMENT));
  }

  private MemorySegment inOut(int operand, int result) {
    return fill(result, in(operand));
  }

  private MemorySegment fill(int result, MemorySegment from) {
    copiesBack.add(() -> item.resultData(result).copyFrom(from));
    return from;
  }

  private ArrayLiteral temporary(ElementType element, int rows, int columns) {
    ArrayShape shape = ArrayShape.of(element, rows, columns);
    return new ArrayLiteral(shape, arena.allocate(shape.byteSize(), ALIGNMENT));
  }

  private void status(int info) {
    item.resultData(item.results().size() - 1).set(JAVA_INT_UNALIGNED, 0, info);
  }

  private static void fillWithNaN(ArrayLiteral array) {
    for (long i = 0; i < array.positions(); i++) {
      array.setDouble(i, Double.NaN);
    }
  }

  private static void storeAdjoint(ArrayLiteral from, ArrayLiteral to) {
    long rows = from.shape().dimension(0);
    long columns = from.shape().dimension(1);
    for (long at = 0; at < rows * columns; at++) {
      long across = at % columns * rows + at / columns;
      if (from.type().isComplex()) {
        to.setLong(2 * across, from.getLong(2 * at));
        to.setDouble(2 * across + 1, -from.getDouble(2 * at + 1));
      } else {
        to.setLong(across, from.getLong(at));
      }
    }
  }

  /** A conjugate pair of vectors comes as a real and an imaginary column. */
  private void unpackPairs(ArrayLiteral packed, ArrayLiteral imaginaryValues, ArrayLiteral to) {
    double[] parts = imaginaryValues.toDoubles();
    for (long at = 0; at < packed.positions(); at++) {
      int column = (int) (at % n);
      if (parts[column] > 0 && column + 1 < n) {
        to.setLong(2 * at, packed.getLong(at));
        to.setLong(2 * at + 1, packed.getLong(at + 1));
      } else if (parts[column] < 0 && column > 0) {
        to.setLong(2 * at, packed.getLong(at - 1));
        to.setDouble(2 * at + 1, -packed.getDouble(at));
      } else {
        to.setLong(2 * at, packed.getLong(at));
      }
    }
  }
}
