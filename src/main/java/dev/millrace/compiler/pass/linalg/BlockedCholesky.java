package dev.millrace.compiler.pass.linalg;

import static dev.millrace.compiler.pass.linalg.Strips.STRIP;
import static dev.millrace.hlo.Attributes.Compare.Direction.EQ;
import static dev.millrace.hlo.Attributes.Compare.Direction.GE;
import static dev.millrace.hlo.Attributes.Compare.Direction.GT;
import static dev.millrace.hlo.Attributes.Compare.Direction.LE;
import static dev.millrace.hlo.Attributes.Compare.Direction.LT;

import dev.millrace.hlo.Opcode;
import java.util.List;

/**
 * The upper factor {@code u} of {@code a = u' u}, row by row, from the upper triangle of {@code a}.
 *
 * @param status zero, or the number, from one, of the first row whose pivot is not positive
 */
record BlockedCholesky(Matrices given, Matrices factor, Matrices status) {
  static BlockedCholesky of(Matrices a) {
    long size = a.rows();
    Strips blocking = Strips.of(size);
    Matrices u = a.zeros();
    for (long start = 0, end; start < size; start = end) {
      end = start + blocking.next(size - start);
      Matrices rest = a.rows(start, end).columns(start, size);
      if (start > 0) {
        Matrices done = u.rows(0, start);
        rest = rest.minus(done.columns(start, end).transposed().dot(done.columns(start, size)));
      }
      u = u.withBlockAt(u.integer(start), u.integer(start), stage(rest));
    }
    return new BlockedCholesky(a, u, u.is(GT, u.real(0)).apply(Opcode.NOT).firstOnDiagonal());
  }

  Matrices factorOrNaN() {
    return succeeded().select(factor, factor.real(Double.NaN));
  }

  /** As LAPACK leaves it: the other triangle, and the rows after a failure, are as given. */
  Matrices inPlace() {
    Matrices reached = succeeded().apply(Opcode.OR, factor.rowNumbers().is(LT, status));
    return reached.and(factor.rowToColumn(LE)).select(factor, given);
  }

  private Matrices succeeded() {
    return status.is(EQ, status.integer(0));
  }

  private static Matrices stage(Matrices a) {
    if (a.rows() <= STRIP) {
      return strip(a, a.integer(0));
    }
    return Matrices.repeat(
            a.rows(),
            STRIP,
            List.of(a.zeros(), a),
            (start, state) -> {
              Matrices u = state.get(0);
              Matrices known = u.columnsAt(start, STRIP).transposed().dot(u);
              Matrices rest = state.get(1).rowsAt(start, STRIP).minus(known);
              return List.of(u.withRowsAt(start, strip(rest, start)));
            })
        .getFirst();
  }

  /** The diagonal starts in column {@code start}. A row that fails keeps its pivot. */
  private static Matrices strip(Matrices a, Matrices start) {
    return Matrices.repeat(
            a.rows(),
            1,
            List.of(a.zeros(), a, start),
            (i, state) -> {
              Matrices u = state.get(0);
              Matrices diagonal = state.get(2).plus(i);
              Matrices known = u.columnsAt(diagonal, 1).times(u).columnSums();
              Matrices row = state.get(1).rowsAt(i, 1).minus(known);
              Matrices pivot = row.columnsAt(diagonal, 1);
              Matrices root = pivot.apply(Opcode.SQRT);
              Matrices scaled = row.columnNumbers().is(EQ, diagonal).select(root, row.over(root));
              Matrices result = pivot.is(GT, pivot.real(0)).select(scaled, row);
              return List.of(u.withRowsAt(i, result.where(row.columnNumbers().is(GE, diagonal))));
            })
        .getFirst();
  }
}
