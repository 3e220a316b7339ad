package dev.millrace.eval.linalg;

import dev.millrace.eval.array.Complex;
import dev.millrace.eval.array.ElementAccess;
import dev.millrace.eval.array.Pacer;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import java.util.Arrays;
import java.util.Collections;

/**
 * A real or complex matrix in f64. Algorithms are written once, with complex scalars, and spend
 * their time in the column operations here, which skip a real matrix's zeros. Each column is an
 * array of its own, because the JIT vectorizes a loop only if its arrays share their index.
 */
final class Matrix {
  /** How many columns {@link #subtractProduct} takes in one pass. */
  static final int PANEL = 4;

  /** The value at each place of a new matrix. */
  interface Entries {
    Complex at(int row, int column);
  }

  private final int rows;
  private final int columns;
  private final boolean complex;
  private final double[][] re;
  private final double[][] im;
  private final Pacer pacer;

  private Matrix(long rows, long columns, boolean complex, Pacer pacer) {
    this.rows = ElementAccess.heapLength(rows);
    this.columns = ElementAccess.heapLength(columns);
    this.complex = complex;
    this.pacer = pacer;
    // An array's header takes the room of two entries.
    var _ = ElementAccess.heapLength((rows + 2) * columns);
    re = new double[this.columns][];
    im = new double[complex ? this.columns : 0][];
    Arrays.setAll(re, _ -> new double[this.rows]);
    Arrays.setAll(im, _ -> new double[this.rows]);
  }

  /** One of the matrices that an array's last two dimensions hold. */
  static Matrix of(ArrayLiteral array, long batch, Pacer pacer) {
    ArrayShape shape = array.shape();
    int rank = shape.rank();
    return load(array, batch, shape.dimension(rank - 2), shape.dimension(rank - 1), pacer);
  }

  /** One of the vectors that an array's last dimension holds, as a column. */
  static Matrix vector(ArrayLiteral array, long batch, Pacer pacer) {
    return load(array, batch, array.shape().dimensions().getLast(), 1, pacer);
  }

  /** All of an array's elements as one column. */
  static Matrix column(ArrayLiteral array, Pacer pacer) {
    return load(array, 0, array.shape().elementCount(), 1, pacer);
  }

  private static Matrix load(ArrayLiteral array, long batch, long rows, long columns, Pacer pacer) {
    Matrix matrix = new Matrix(rows, columns, array.type().isComplex(), pacer);
    long position = batch * rows * columns * (matrix.complex ? 2 : 1);
    for (int i = 0; i < matrix.rows; i++) {
      for (int j = 0; j < matrix.columns; j++) {
        matrix.re[j][i] = array.getDouble(position++);
        if (matrix.complex) {
          matrix.im[j][i] = array.getDouble(position++);
        }
      }
      pacer.advance(columns);
    }
    return matrix;
  }

  /** Stores this as one of the equal, row-major parts of an array. Floats take the real parts. */
  void store(ArrayLiteral array, long batch) {
    boolean pairs = array.type().isComplex();
    long position = batch * rows * columns * (pairs ? 2 : 1);
    for (int i = 0; i < rows; i++) {
      for (int j = 0; j < columns; j++) {
        array.setDouble(position++, re[j][i]);
        if (pairs) {
          array.setDouble(position++, complex ? im[j][i] : 0);
        }
      }
    }
  }

  int rows() {
    return rows;
  }

  int columns() {
    return columns;
  }

  boolean isComplex() {
    return complex;
  }

  Complex get(int row, int column) {
    return new Complex(re[column][row], complex ? im[column][row] : 0);
  }

  void set(int row, int column, Complex value) {
    re[column][row] = value.re();
    if (complex) {
      im[column][row] = value.im();
    }
  }

  /** A new matrix that is real or complex as this one is. */
  Matrix tabulate(int newRows, int newColumns, Entries entries) {
    return zeros(newRows, newColumns).fill(entries);
  }

  Matrix zeros(int newRows, int newColumns) {
    return new Matrix(newRows, newColumns, complex, pacer);
  }

  Matrix identity(int newRows, int newColumns) {
    Matrix identity = zeros(newRows, newColumns);
    for (int i = 0; i < Math.min(newRows, newColumns); i++) {
      identity.re[i][i] = 1;
    }
    return identity;
  }

  Matrix toComplex() {
    return new Matrix(rows, columns, true, pacer).fill(this::get);
  }

  Matrix transpose() {
    Matrix transposed = zeros(columns, rows);
    for (int i = 0; i < rows; i++) {
      for (int j = 0; j < columns; j++) {
        transposed.set(j, i, get(i, j));
      }
      pacer.advance(columns);
    }
    return transposed;
  }

  Matrix adjoint() {
    return transpose().conjugate();
  }

  /** A real matrix is its own conjugate, and is not copied. */
  Matrix conjugate() {
    return complex ? tabulate(rows, columns, (i, j) -> get(i, j).conjugate()) : this;
  }

  /** The Hermitian matrix of which this holds one triangle. */
  Matrix hermitian(boolean lower) {
    return tabulate(
        rows,
        rows,
        (i, j) -> {
          if (i == j) {
            return Complex.of(get(i, i).re());
          }
          return (i > j) == lower ? get(i, j) : get(j, i).conjugate();
        });
  }

  /** The largest magnitude of any real or imaginary part, or NaN if one is NaN. */
  double largestPart() {
    double largest = 0;
    for (int j = 0; j < columns; j++) {
      largest = Math.max(largest, largestPart(j, 0));
    }
    return largest;
  }

  /** Adds a multiple of another column to rows {@code from} until {@code to} of a column. */
  void addScaled(int column, int from, int to, Matrix source, int sourceColumn, Complex factor) {
    Vectors.addScaled(re[column], from, to, source.re[sourceColumn], factor.re());
    if (complex) {
      Vectors.addScaled(re[column], from, to, source.im[sourceColumn], -factor.im());
      Vectors.addScaled(im[column], from, to, source.im[sourceColumn], factor.re());
      Vectors.addScaled(im[column], from, to, source.re[sourceColumn], factor.im());
    }
    pacer.advance(to - from);
  }

  /**
   * From rows {@code from} until {@code to} of a column, subtracts the columns {@code first} until
   * {@code last} of {@code source}, each times the entry of {@code weights} in the row of its
   * number.
   */
  void subtractProduct(
      int column,
      int from,
      int to,
      Matrix source,
      int first,
      int last,
      Matrix weights,
      int weightColumn) {
    int k = first;
    for (; !complex && k + PANEL <= last; k += PANEL) {
      Vectors.subtractFour(re[column], from, to, source.re, weights.re[weightColumn], k);
      pacer.advance((long) PANEL * (to - from));
    }
    for (; k < last; k++) {
      addScaled(column, from, to, source, k, weights.get(k, weightColumn).negate());
    }
  }

  /** The inner product, from a row on, of a column's conjugate and another column. */
  Complex inner(int column, int from, Matrix other, int otherColumn) {
    double real = Vectors.dot(re[column], other.re[otherColumn], from);
    if (!complex) {
      return Complex.of(real);
    }
    return new Complex(
        real + Vectors.dot(im[column], other.im[otherColumn], from),
        Vectors.dot(re[column], other.im[otherColumn], from)
            - Vectors.dot(im[column], other.re[otherColumn], from));
  }

  /** The Euclidean length of a column from a row on, scaled if a square would overflow. */
  double norm(int column, int from) {
    double squares = inner(column, from, this, column).re();
    if (Rotation.isSafeSquare(squares)) {
      return Math.sqrt(squares);
    }
    double scale = largestPart(column, from);
    if (scale == 0 || !Double.isFinite(scale)) {
      return scale;
    }
    double sum = 0;
    for (int i = from; i < rows; i++) {
      Complex scaled = get(i, column).over(scale);
      sum += scaled.re() * scaled.re() + scaled.im() * scaled.im();
    }
    return scale * Math.sqrt(sum);
  }

  void divide(int column, int from, Complex divisor) {
    if (!complex) {
      Vectors.divide(re[column], from, divisor.re());
      return;
    }
    for (int i = from; i < rows; i++) {
      set(i, column, get(i, column).over(divisor));
    }
  }

  /** The quotient of two of this matrix's scalars, which stays real if they are. */
  Complex quotient(Complex dividend, Complex divisor) {
    return complex ? dividend.over(divisor) : Complex.of(dividend.re() / divisor.re());
  }

  /** Replaces columns {@code x, y} by {@code c x + s y, c y - s x}. */
  void rotate(int x, int y, double c, double s) {
    Vectors.rotate(re[x], re[y], c, s);
    if (complex) {
      Vectors.rotate(im[x], im[y], c, s);
    }
    pacer.advance(rows + 1L);
  }

  void swapRows(int first, int second) {
    for (int j = 0; first != second && j < columns; j++) {
      Complex value = get(first, j);
      set(first, j, get(second, j));
      set(second, j, value);
    }
  }

  void swapColumns(int first, int second) {
    Collections.swap(Arrays.asList(re), first, second);
    if (complex) {
      Collections.swap(Arrays.asList(im), first, second);
    }
  }

  private double largestPart(int column, int from) {
    double largest = 0;
    for (int i = from; i < rows; i++) {
      largest =
          Math.max(
              largest, Math.max(Math.abs(re[column][i]), complex ? Math.abs(im[column][i]) : 0));
    }
    return largest;
  }

  private Matrix fill(Entries entries) {
    for (int j = 0; j < columns; j++) {
      for (int i = 0; i < rows; i++) {
        set(i, j, entries.at(i, j));
      }
      pacer.advance(rows);
    }
    return this;
  }
}
