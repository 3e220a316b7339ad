package dev.millrace.compiler.pass.linalg;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.LongStream;

/** Elimination on a batch of matrices, in which each entry is an f64 array over the batch. */
final class SmallMatrices {
  private final Builder builder;
  private final ElementType type;
  private final List<Long> batch;
  private final int rows;
  private final int columns;

  SmallMatrices(ArrayShape shape, Builder builder) {
    this.builder = builder;
    this.type = shape.type();
    this.batch = shape.dimensions().subList(0, shape.rank() - 2);
    this.rows = (int) shape.dimension(batch.size());
    this.columns = (int) shape.dimension(batch.size() + 1);
  }

  Instruction choleskyOrNaN(Instruction matrix, boolean lower) {
    Instruction[][] a = entries(matrix, !lower);
    Instruction failed = builder.compare(Direction.NE, cholesky(a), 0);
    for (int i = 0; i < rows; i++) {
      for (int j = 0; j < rows; j++) {
        a[i][j] = builder.select(failed, real(Double.NaN), i < j ? real(0) : a[i][j]);
      }
    }
    return matrix(a, !lower);
  }

  Instruction choleskyWithStatus(Instruction matrix, boolean lower) {
    Instruction[][] a = entries(matrix, !lower);
    Instruction status = cholesky(a);
    return builder.tuple(List.of(matrix(a, !lower), status));
  }

  /** The factors, the pivots from one, and the status. */
  Instruction lu(Instruction matrix) {
    Instruction[][] a = entries(matrix, false);
    List<Instruction> pivots = new ArrayList<>();
    Instruction status = integer(0);
    for (int j = 0; j < Math.min(rows, columns); j++) {
      Instruction pivot = pivot(a, j);
      pivots.add(pivot);
      for (int i = j + 1; i < rows; i++) {
        Instruction chosen = builder.compare(Direction.EQ, pivot, i + 1);
        for (int k = 0; k < columns; k++) {
          Instruction upper = a[j][k];
          a[j][k] = builder.select(chosen, a[i][k], upper);
          a[i][k] = builder.select(chosen, upper, a[i][k]);
        }
      }
      Instruction singular = builder.compare(Direction.EQ, a[j][j], real(0));
      status = firstFailure(status, singular, j);
      Instruction divisor = builder.select(singular, real(1), a[j][j]);
      for (int i = j + 1; i < rows; i++) {
        a[i][j] = builder.apply(Opcode.DIVIDE, a[i][j], divisor);
        for (int k = j + 1; k < columns; k++) {
          a[i][k] = minusProduct(a[i][k], a[i][j], a[j][k]);
        }
      }
    }
    return builder.tuple(List.of(matrix(a, false), stack(pivots, batch.size()), status));
  }

  /** Each unknown is a whole row of the right-hand side, or from the right a whole column. */
  Instruction solve(Instruction matrix, Instruction sides, Attributes.TriangularSolve solve) {
    boolean transposed = solve.transposesFromLeft();
    boolean lower = solve.lower() != transposed;
    Instruction[][] a = entries(matrix, transposed);
    int along = batch.size() + (solve.leftSide() ? 0 : 1);
    Instruction[] x = parts(builder.convert(sides, ElementType.F64), along);
    UnaryOperator<Instruction> spread =
        entry -> builder.broadcast(entry, Builder.sizesOf(x[0]), Axes.range(batch.size()));
    for (int step = 0; step < rows; step++) {
      int k = lower ? step : rows - 1 - step;
      if (!solve.unitDiagonal()) {
        x[k] = builder.apply(Opcode.DIVIDE, x[k], spread.apply(a[k][k]));
      }
      for (int i = lower ? k + 1 : 0; i < (lower ? rows : k); i++) {
        x[i] = minusProduct(x[i], spread.apply(a[i][k]), x[k]);
      }
    }
    return stack(Arrays.stream(x).map(part -> builder.convert(part, type)).toList(), along);
  }

  /**
   * Factors in place, and gives zero or the number, from one, of the column that failed. Those
   * after it stay as they were given.
   */
  private Instruction cholesky(Instruction[][] a) {
    Instruction status = integer(0);
    for (int j = 0; j < rows; j++) {
      Instruction reached = builder.compare(Direction.EQ, status, 0);
      Instruction[] column = new Instruction[rows];
      for (int i = j; i < rows; i++) {
        column[i] = a[i][j];
        for (int k = 0; k < j; k++) {
          column[i] = minusProduct(column[i], a[i][k], a[j][k]);
        }
      }
      Instruction positive = builder.compare(Direction.GT, column[j], real(0));
      status = firstFailure(status, builder.apply(Opcode.NOT, positive), j);
      Instruction root = builder.apply(Opcode.SQRT, column[j]);
      for (int i = j; i < rows; i++) {
        Instruction scaled = i == j ? root : builder.apply(Opcode.DIVIDE, column[i], root);
        a[i][j] = builder.select(reached, builder.select(positive, scaled, column[i]), a[i][j]);
      }
    }
    return status;
  }

  /**
   * The number, from one, of the first row from {@code j} on with the largest entry in column j.
   */
  private Instruction pivot(Instruction[][] a, int j) {
    Instruction pivot = integer(j + 1);
    Instruction largest = builder.apply(Opcode.ABS, a[j][j]);
    for (int i = j + 1; i < rows; i++) {
      Instruction size = builder.apply(Opcode.ABS, a[i][j]);
      Instruction larger = builder.compare(Direction.GT, size, largest);
      pivot = builder.select(larger, integer(i + 1), pivot);
      largest = builder.select(larger, size, largest);
    }
    return pivot;
  }

  private Instruction firstFailure(Instruction status, Instruction fails, int step) {
    Instruction first = builder.apply(Opcode.AND, fails, builder.compare(Direction.EQ, status, 0));
    return builder.select(first, integer(step + 1), status);
  }

  private Instruction minusProduct(Instruction value, Instruction left, Instruction right) {
    return builder.apply(Opcode.SUBTRACT, value, builder.apply(Opcode.MULTIPLY, left, right));
  }

  private Instruction[][] entries(Instruction matrix, boolean transposed) {
    Instruction wide = builder.convert(matrix, ElementType.F64);
    return Arrays.stream(parts(wide, batch.size() + (transposed ? 1 : 0)))
        .map(row -> parts(row, batch.size()))
        .toArray(Instruction[][]::new);
  }

  private Instruction matrix(Instruction[][] entries, boolean transposed) {
    List<Instruction> flat = new ArrayList<>();
    for (int i = 0; i < rows; i++) {
      for (int j = 0; j < columns; j++) {
        flat.add(builder.convert(transposed ? entries[j][i] : entries[i][j], type));
      }
    }
    return builder.reshape(
        stack(flat, batch.size()), Axes.join(batch, List.of((long) rows, (long) columns)));
  }

  private Instruction[] parts(Instruction array, int dimension) {
    List<Long> sizes = Builder.sizesOf(array);
    List<Long> part = Axes.splice(sizes, dimension, List.of());
    return LongStream.range(0, sizes.get(dimension))
        .mapToObj(i -> builder.reshape(builder.slice(array, dimension, i, i + 1), part))
        .toArray(Instruction[]::new);
  }

  private Instruction stack(List<Instruction> parts, int dimension) {
    List<Long> sizes = new ArrayList<>(Builder.sizesOf(parts.getFirst()));
    sizes.add(dimension, 1L);
    return builder.concatenate(
        parts.stream().map(part -> builder.reshape(part, sizes)).toList(), dimension);
  }

  private Instruction real(double value) {
    return builder.filledWithReal(ArrayShape.of(ElementType.F64, batch), value);
  }

  private Instruction integer(int value) {
    return builder.filled(ArrayShape.of(ElementType.S32, batch), value);
  }
}
