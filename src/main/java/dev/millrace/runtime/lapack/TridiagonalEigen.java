package dev.millrace.runtime.lapack;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ElementType;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * The eigenproblem of a real tridiagonal matrix, by divide and conquer with the halves side by
 * side. It divides where LAPACK's {@code stedc} does and merges with the same routine, so the
 * vectors get the same signs.
 */
final class TridiagonalEigen {
  /** LAPACK's own bound on the parts that it solves directly. */
  private static final int MAX_LEAF = 25;

  /** LAPACK needs five. They also keep the columns of a power of two out of one set of L1. */
  private static final int SPARE_ROWS = 8;

  private static final int MIN_SHARED_SIZE = 128;

  private final OpenBlas library;
  private final ElementType type;
  private final int n;
  private final ArrayLiteral diagonal;
  private final ArrayLiteral beside;
  private final ColumnMajor vectors;

  /** In each part that is solved, the numbers of its columns by ascending value, from one. */
  private final MemorySegment order;

  /** A part has the shares of its columns in these two. */
  private final ColumnMajor reals;

  private final ColumnMajor integers;
  private final AtomicInteger status = new AtomicInteger();

  /** Overwrites the diagonal with the values, and spoils the {@code n - 1} elements beside it. */
  TridiagonalEigen(
      OpenBlas library, Workspace workspace, ArrayLiteral diagonal, ArrayLiteral beside) {
    this.library = library;
    this.diagonal = diagonal;
    this.beside = beside;
    type = diagonal.type();
    n = (int) diagonal.positions();
    vectors = workspace.matrix(type, n, n);
    order = workspace.array(ElementType.S32, n);
    reals = workspace.matrixToOverwrite(type, n + SPARE_ROWS, n);
    integers = workspace.matrixToOverwrite(ElementType.S32, 6, n);
  }

  /**
   * Gives the vectors, perhaps with rows to spare below them. The last merge keeps only one core
   * busy, so other work may go beside it.
   */
  ColumnMajor solve(Runnable otherWork) {
    if (fallsApart()) {
      LapackThreads.together(this::solveWhole, otherWork);
      return vectors;
    }
    double norm = Math.max(largest(diagonal), largest(beside));
    scale(diagonal, 1, norm);
    scale(beside, 1, norm);
    int levels = 0;
    for (int size = n; size > MAX_LEAF; size = Math.ceilDiv(size, 2)) {
      levels++;
    }
    solveHalves(0, n, levels);
    LapackThreads.together(() -> merge(0, n), otherWork);
    scale(diagonal, norm, 1);
    return sorted();
  }

  /** Not zero if some value did not converge. */
  int status() {
    return status.get();
  }

  /** Whether it falls into parts by itself, which LAPACK would solve one by one. */
  private boolean fallsApart() {
    double epsilon = (type == ElementType.F32 ? Math.ulp(1f) : Math.ulp(1.0)) / 2;
    for (int i = 0; i < n - 1; i++) {
      double mean = Math.sqrt(Math.abs(diagonal.getDouble(i) * diagonal.getDouble(i + 1)));
      if (Math.abs(beside.getDouble(i)) <= epsilon * mean) {
        return true;
      }
    }
    return false;
  }

  private void solveWhole() {
    note(
        library.lapack(
            vectors,
            "stedc_work",
            'I',
            n,
            diagonal.data(),
            beside.data(),
            vectors.data(),
            n,
            reals.data(),
            reals.rows() * n,
            integers.data(),
            integers.rows() * n));
  }

  private void solvePart(int start, int size, int levels) {
    if (levels > 0) {
      solveHalves(start, size, levels);
      merge(start, size);
      return;
    }
    note(
        library.lapack(
            vectors,
            "steqr_work",
            'I',
            size,
            from(diagonal, start),
            from(beside, start),
            vectors.from(start, start),
            n,
            reals.from(0, start)));
    for (int i = 0; i < size; i++) {
      order.setAtIndex(JAVA_INT, start + i, i + 1);
    }
  }

  /** The matrix is its two halves, each with a smaller corner, and a term of rank one. */
  private void solveHalves(int start, int size, int levels) {
    int half = size / 2;
    int last = start + half - 1;
    double link = Math.abs(beside.getDouble(last));
    diagonal.setDouble(last, diagonal.getDouble(last) - link);
    diagonal.setDouble(last + 1, diagonal.getDouble(last + 1) - link);
    Runnable first = () -> solvePart(start, half, levels - 1);
    Runnable second = () -> solvePart(start + half, size - half, levels - 1);
    if (size >= MIN_SHARED_SIZE) {
      LapackThreads.together(first, second);
    } else {
      first.run();
      second.run();
    }
  }

  /** This routine has no C interface, so its integers go by address. */
  private void merge(int start, int size) {
    if (status() != 0) {
      return;
    }
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment info = arena.allocate(JAVA_INT);
      library.call(
          vectors.letter() + "laed1_",
          arena.allocateFrom(JAVA_INT, size),
          from(diagonal, start),
          vectors.from(start, start),
          arena.allocateFrom(JAVA_INT, n),
          order.asSlice((long) start * Integer.BYTES),
          from(beside, start + size / 2 - 1),
          arena.allocateFrom(JAVA_INT, size / 2),
          reals.from(0, start),
          integers.from(0, start),
          info);
      note(info.get(JAVA_INT, 0));
    }
  }

  private ColumnMajor sorted() {
    if (status() != 0) {
      return vectors;
    }
    double[] values = diagonal.toDoubles();
    for (int i = 0; i < n; i++) {
      int column = order.getAtIndex(JAVA_INT, i) - 1;
      diagonal.setDouble(i, values[column]);
      MemorySegment.copy(vectors.from(0, column), 0, reals.from(0, i), 0, (long) n * type.bytes());
    }
    return reals;
  }

  private void note(int info) {
    status.compareAndSet(0, info);
  }

  private static MemorySegment from(ArrayLiteral array, int start) {
    return array.data().asSlice((long) start * array.type().bytes());
  }

  private static double largest(ArrayLiteral array) {
    return Arrays.stream(array.toDoubles()).map(Math::abs).max().orElse(0);
  }

  private static void scale(ArrayLiteral array, double times, double over) {
    for (long i = 0; i < array.positions(); i++) {
      array.setDouble(i, array.getDouble(i) * times / over);
    }
  }
}
