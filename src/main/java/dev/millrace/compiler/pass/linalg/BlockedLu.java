package dev.millrace.compiler.pass.linalg;

import static dev.millrace.compiler.pass.linalg.Strips.STRIP;
import static dev.millrace.hlo.Attributes.Compare.Direction.EQ;
import static dev.millrace.hlo.Attributes.Compare.Direction.GE;
import static dev.millrace.hlo.Attributes.Compare.Direction.GT;

import dev.millrace.hlo.Opcode;
import java.util.List;

/**
 * LU with partial pivoting, packed as LAPACK packs it.
 *
 * @param pivots a column: the row, from zero, that each step exchanged with its own
 * @param order a column: the row of the input that each row of the factors stands for
 */
record BlockedLu(Matrices factors, Matrices pivots, Matrices order) {
  static BlockedLu of(Matrices a) {
    return of(a, Strips.of(Math.min(a.rows(), a.columns())));
  }

  /** Zero, or the number, from one, of the first pivot that is zero. */
  Matrices status() {
    return factors.is(EQ, factors.real(0)).firstOnDiagonal();
  }

  private static BlockedLu of(Matrices a, Strips blocking) {
    long rows = a.rows();
    long width = blocking.next(Math.min(rows, a.columns()));
    BlockedLu left = stage(a.columns(0, width));
    if (width == a.columns()) {
      return left;
    }
    Matrices right = a.columns(width, a.columns()).pickRows(left.order);
    Matrices corner = left.factors.rows(0, width);
    Matrices upper = Substitution.UNIT.forward(corner, right.rows(0, width));
    if (width == rows) {
      return new BlockedLu(corner.beside(upper), left.pivots, left.order);
    }
    Matrices lower = left.factors.rows(width, rows);
    BlockedLu rest = of(right.rows(width, rows).minus(lower.dot(upper)), blocking);
    return new BlockedLu(
        corner.beside(upper).above(lower.pickRows(rest.order).beside(rest.factors)),
        left.pivots.above(rest.pivots.plus(width)),
        left.order.rows(0, width).above(left.order.rows(width, rows).pickRows(rest.order)));
  }

  private static BlockedLu stage(Matrices a) {
    if (a.columns() <= STRIP) {
      return strip(a, a.integer(0));
    }
    List<Matrices> last =
        Matrices.repeat(
            a.columns(),
            STRIP,
            List.of(a, noPivots(a), unmoved(a)),
            (start, state) -> {
              BlockedLu strip = strip(state.get(0).columnsAt(start, STRIP), start);
              return List.of(
                  strip.eliminateFrom(state.get(0).pickRows(strip.order), start),
                  state.get(1).withRowsAt(start, strip.pivots),
                  state.get(2).pickRows(strip.order));
            });
    return new BlockedLu(last.get(0), last.get(1), last.get(2));
  }

  /** Puts this strip into its stage, and updates the columns after it. */
  private Matrices eliminateFrom(Matrices stage, Matrices start) {
    Matrices later = stage.columnNumbers().is(GE, start.plus(STRIP));
    Matrices below = stage.rowNumbers().is(GE, start.plus(STRIP));
    Matrices band = stage.rowsAt(start, STRIP);
    Matrices upper = Substitution.UNIT.forward(factors.rowsAt(start, STRIP), band);
    return later
        .and(below)
        .select(stage.minus(factors.dot(upper)), stage)
        .withRowsAt(start, later.select(upper, band))
        .withBlockAt(stage.integer(0), start, factors);
  }

  /** The diagonal starts in row {@code start}. The loop has the transpose, whose rows are long. */
  private static BlockedLu strip(Matrices a, Matrices start) {
    List<Matrices> last =
        Matrices.repeat(
            a.columns(),
            1,
            List.of(a.transposed(), noPivots(a), unmoved(a).transposed(), start),
            (j, state) -> {
              Matrices diagonal = state.get(3).plus(j);
              Matrices pivot = largestFrom(diagonal, state.get(0).rowsAt(j, 1));
              return List.of(
                  eliminate(state.get(0), j, diagonal, pivot),
                  state.get(1).withRowsAt(j, pivot),
                  exchange(state.get(2), diagonal, pivot));
            });
    return new BlockedLu(last.get(0).transposed(), last.get(1), last.get(2).transposed());
  }

  private static Matrices eliminate(Matrices lines, Matrices j, Matrices diagonal, Matrices pivot) {
    Matrices exchanged = exchange(lines, diagonal, pivot);
    Matrices upper = lines.pickColumns(pivot);
    Matrices head = upper.rowsAt(j, 1);
    Matrices divisor = head.is(EQ, head.real(0)).select(head.real(1), head);
    Matrices lower = exchange(lines.rowsAt(j, 1), diagonal, pivot).over(divisor);
    Matrices updated =
        lines.rowNumbers().is(EQ, j).select(lower, exchanged.minus(upper.times(lower)));
    Matrices open = lines.rowNumbers().is(GE, j).and(lines.columnNumbers().is(GT, diagonal));
    return open.select(updated, exchanged);
  }

  /** The first place in a row, from {@code start} on, of the largest magnitude. NaN counts as 0. */
  private static Matrices largestFrom(Matrices start, Matrices row) {
    Matrices places = row.columnNumbers();
    Matrices open = places.is(GE, start);
    Matrices weights = row.apply(Opcode.ABS).where(open.and(row.is(EQ, row)));
    Matrices largest = weights.reduceRows(Opcode.MAXIMUM, row.real(0));
    Matrices none = row.integer(Integer.MAX_VALUE);
    return open.and(weights.is(EQ, largest)).select(places, none).reduceRows(Opcode.MINIMUM, none);
  }

  private static Matrices exchange(Matrices lines, Matrices diagonal, Matrices pivot) {
    Matrices places = lines.columnNumbers();
    Matrices displaced = places.is(EQ, pivot).select(lines.columnsAt(diagonal, 1), lines);
    return places.is(EQ, diagonal).select(lines.pickColumns(pivot), displaced);
  }

  private static Matrices noPivots(Matrices a) {
    return a.filled(a.columns(), 1, a.integer(0));
  }

  private static Matrices unmoved(Matrices a) {
    return a.filled(a.rows(), 1, a.rowNumbers());
  }
}
