package dev.millrace.compiler.pass.linalg;

import static dev.millrace.compiler.pass.linalg.Strips.STRIP;
import static dev.millrace.hlo.Attributes.Compare.Direction.LT;

import dev.millrace.hlo.Attributes;
import java.util.List;

/**
 * Solves triangular systems. Unknowns that are not yet found are zero, so that shapes are fixed.
 */
record Substitution(boolean unitDiagonal) {
  static final Substitution UNIT = new Substitution(true);

  static Matrices solve(Matrices matrix, Matrices sides, Attributes.TriangularSolve how) {
    boolean transposed = how.transposesFromLeft();
    Matrices a = matrix.transposedIf(transposed);
    Matrices b = sides.transposedIf(!how.leftSide());
    Substitution substitution = new Substitution(how.unitDiagonal());
    Matrices x =
        how.lower() != transposed
            ? substitution.forward(a, b)
            : substitution.forward(a.upsideDown().mirrored(), b.upsideDown()).upsideDown();
    return x.transposedIf(!how.leftSide());
  }

  /** The {@code x} of {@code a x = b}, reading only the lower triangle of {@code a}. */
  Matrices forward(Matrices a, Matrices b) {
    Strips blocking = Strips.of(a.rows());
    Matrices x = b.zeros();
    for (long start = 0, end; start < a.rows(); start = end) {
      end = start + blocking.next(a.rows() - start);
      Matrices band = a.rows(start, end);
      Matrices rest = b.rows(start, end);
      if (start > 0) {
        rest = rest.minus(band.columns(0, start).dot(x.rows(0, start)));
      }
      x = x.withRowsAt(x.integer(start), stage(band.columns(start, end), rest));
    }
    return x;
  }

  private Matrices stage(Matrices a, Matrices b) {
    if (a.rows() <= STRIP) {
      return strip(a, b);
    }
    return Matrices.repeat(
            a.rows(),
            STRIP,
            List.of(b.zeros(), a, b),
            (start, state) -> {
              Matrices x = state.get(0);
              Matrices band = state.get(1).rowsAt(start, STRIP);
              Matrices known = band.where(band.columnNumbers().is(LT, start)).dot(x);
              Matrices rest = state.get(2).rowsAt(start, STRIP).minus(known);
              return List.of(x.withRowsAt(start, strip(band.columnsAt(start, STRIP), rest)));
            })
        .getFirst();
  }

  private Matrices strip(Matrices a, Matrices b) {
    return Matrices.repeat(
            a.rows(),
            1,
            List.of(b.zeros(), a, b),
            (i, state) -> {
              Matrices x = state.get(0);
              Matrices weights = state.get(1).rowsAt(i, 1).transposed();
              Matrices known = weights.where(weights.rowNumbers().is(LT, i)).times(x).columnSums();
              Matrices rest = state.get(2).rowsAt(i, 1).minus(known);
              return List.of(
                  x.withRowsAt(i, unitDiagonal ? rest : rest.over(weights.rowsAt(i, 1))));
            })
        .getFirst();
  }
}
