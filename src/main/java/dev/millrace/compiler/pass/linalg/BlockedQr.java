package dev.millrace.compiler.pass.linalg;

import static dev.millrace.compiler.pass.linalg.Strips.STRIP;
import static dev.millrace.hlo.Attributes.Compare.Direction.EQ;
import static dev.millrace.hlo.Attributes.Compare.Direction.GE;
import static dev.millrace.hlo.Attributes.Compare.Direction.GT;
import static dev.millrace.hlo.Attributes.Compare.Direction.LT;
import static dev.millrace.hlo.Attributes.Compare.Direction.NE;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Opcode;
import java.util.List;

/**
 * Householder QR, packed as LAPACK packs it: reflection {@code j} is {@code I - scale v v'}, where
 * {@code v} is one on the diagonal, and below that is column {@code j} of the factors.
 *
 * @param scales a column
 */
record BlockedQr(Matrices factors, Matrices scales) {
  static BlockedQr of(Matrices a) {
    return of(a, Strips.of(Math.min(a.rows(), a.columns())));
  }

  /** The first columns of the product of the reflections, as many as the factors have. */
  Matrices product() {
    long rows = factors.rows();
    long columns = factors.columns();
    long stage = Strips.of(scales.rows()).stage();
    Matrices q = factors.filled(rows, columns, factors.real(1).where(factors.rowToColumn(EQ)));
    for (long end = scales.rows(), start; end > 0; end = start) {
      start = (end - 1) / stage * stage;
      BlockedQr part =
          new BlockedQr(factors.rows(start, rows).columns(start, end), scales.rows(start, end));
      Matrices corner = q.rows(start, rows).columns(start, columns);
      q =
          q.withBlockAt(
              q.integer(start), q.integer(start), part.reflect(corner, q.integer(0), false));
    }
    return q;
  }

  private static BlockedQr of(Matrices a, Strips blocking) {
    long rows = a.rows();
    long width = blocking.next(Math.min(rows, a.columns()));
    BlockedQr left = stage(a.columns(0, width));
    if (width == a.columns()) {
      return left;
    }
    Matrices right = left.reflect(a.columns(width, a.columns()), a.integer(0), true);
    if (width == rows) {
      return new BlockedQr(left.factors.beside(right), left.scales);
    }
    BlockedQr rest = of(right.rows(width, rows), blocking);
    return new BlockedQr(
        left.factors.beside(right.rows(0, width).above(rest.factors)),
        left.scales.above(rest.scales));
  }

  /**
   * Multiplies by the product of the reflections, or by its transpose, as {@code I - v t v'}.
   *
   * @param start the row in which their diagonal starts
   */
  private Matrices reflect(Matrices target, Matrices start, boolean transposed) {
    Matrices depth = factors.rowNumbers().minus(factors.columnNumbers());
    Matrices v = depth.is(EQ, start).select(factors.real(1), factors.where(depth.is(GT, start)));
    Matrices overlaps = scales.times(v.transposed().dot(v));
    Matrices t = Substitution.UNIT.forward(overlaps, scales.where(overlaps.rowToColumn(EQ)));
    return target.minus(v.dot(t.transposedIf(!transposed).dot(v.transposed().dot(target))));
  }

  private static BlockedQr stage(Matrices a) {
    if (a.columns() <= STRIP) {
      return strip(a, a.integer(0));
    }
    List<Matrices> last =
        Matrices.repeat(
            a.columns(),
            STRIP,
            List.of(a, noScales(a)),
            (start, state) -> {
              Matrices stage = state.get(0);
              BlockedQr strip = strip(stage.columnsAt(start, STRIP), start);
              Matrices later = stage.columnNumbers().is(GE, start.plus(STRIP));
              Matrices open = later.and(stage.rowNumbers().is(GE, start));
              return List.of(
                  open.select(strip.reflect(stage, start, true), stage)
                      .withBlockAt(stage.integer(0), start, strip.factors),
                  state.get(1).withRowsAt(start, strip.scales));
            });
    return new BlockedQr(last.get(0), last.get(1));
  }

  /** The diagonal starts in row {@code start}. The loop has the transpose, whose rows are long. */
  private static BlockedQr strip(Matrices a, Matrices start) {
    List<Matrices> last =
        Matrices.repeat(
            a.columns(),
            1,
            List.of(a.transposed(), noScales(a), start),
            (j, state) -> {
              Matrices lines = state.get(0);
              Matrices diagonal = state.get(2).plus(j);
              BlockedQr line = annihilate(lines.rowsAt(j, 1), diagonal);
              Matrices open = lines.columnNumbers().is(GE, diagonal);
              Matrices v =
                  lines.columnNumbers().is(EQ, diagonal).select(lines.real(1), line.factors);
              Matrices overlaps = lines.times(v).where(open).reduceRows(Opcode.ADD, lines.real(0));
              Matrices reflected = lines.minus(line.scales.times(overlaps).times(v));
              Matrices later = open.and(lines.rowNumbers().is(GT, j));
              return List.of(
                  later.select(reflected, lines).withRowsAt(j, line.factors),
                  state.get(1).withRowsAt(j, line.scales));
            });
    return new BlockedQr(last.get(0).transposed(), last.get(1));
  }

  /** The reflection that zeroes a row after {@code diagonal}, and gives that the opposite sign. */
  private static BlockedQr annihilate(Matrices row, Matrices diagonal) {
    Matrices zero = row.real(0);
    Matrices head = row.columnsAt(diagonal, 1);
    Matrices inTail = row.columnNumbers().is(GT, diagonal);
    Matrices largestInTail = row.apply(Opcode.ABS).where(inTail).reduceRows(Opcode.MAXIMUM, zero);
    // Squares are taken relative to the largest entry, so that none overflows.
    Matrices unit = largestInTail.apply(Opcode.MAXIMUM, head.apply(Opcode.ABS));
    Matrices relative = row.over(unit).where(row.columnNumbers().is(GE, diagonal));
    Matrices length =
        relative.times(relative).reduceRows(Opcode.ADD, zero).apply(Opcode.SQRT).times(unit);
    Matrices negative = head.is(new Attributes.Compare(LT, true), zero);
    Matrices image = negative.select(length, length.apply(Opcode.NEGATE));
    Matrices packed =
        row.columnNumbers()
            .is(EQ, diagonal)
            .select(image, inTail.select(row.over(head.minus(image)), row));
    Matrices needed = largestInTail.is(NE, zero);
    return new BlockedQr(needed.select(packed, row), image.minus(head).over(image).where(needed));
  }

  private static Matrices noScales(Matrices a) {
    return a.filled(a.columns(), 1, a.real(0));
  }
}
