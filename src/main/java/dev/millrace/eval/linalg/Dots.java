package dev.millrace.eval.linalg;

import dev.millrace.eval.array.Application;
import dev.millrace.eval.array.ElementAccess;
import dev.millrace.eval.array.Pacer;
import dev.millrace.eval.array.View;
import dev.millrace.eval.array.Walk;
import dev.millrace.eval.elementwise.Conversion;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.analysis.WorkingType;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import java.util.List;

/**
 * Dot products. The operands are first arranged as {@code [batch, row, depth]} and {@code [group,
 * batch, column, depth]}, which makes the result {@code [batch, row, column]}.
 */
public final class Dots {
  private final ArrayShape lhs;
  private final List<Integer> rowDimensions;
  private final long batches;
  private final long rows;
  private final long columns;
  private final long depth;
  private final ProductSum sum;
  private final ArrayLiteral result;
  private final Pacer pacer;

  private Dots(Application operation, Attributes.Dot dot, List<Integer> groupDimensions) {
    lhs = operation.operand(0).shape();
    ArrayShape rhs = operation.operand(1).shape();
    List<Integer> rhsLeading = Axes.join(groupDimensions, dot.rhsBatch());
    List<Integer> columnDimensions =
        Axes.except(rhs.rank(), Axes.join(rhsLeading, dot.rhsContracting()));
    rowDimensions = Axes.except(lhs.rank(), Axes.join(dot.lhsBatch(), dot.lhsContracting()));
    batches = ElementAccess.count(lhs, dot.lhsBatch());
    rows = ElementAccess.count(lhs, rowDimensions);
    columns = ElementAccess.count(rhs, columnDimensions);
    depth = ElementAccess.count(lhs, dot.lhsContracting());
    pacer = operation.pacer();
    result =
        ArrayLiteral.allocate(operation.shape().withType(WorkingType.of(operation.instruction())));
    List<Integer> lhsOrder =
        Axes.join(Axes.join(dot.lhsBatch(), rowDimensions), dot.lhsContracting());
    List<Integer> rhsOrder =
        Axes.join(Axes.join(rhsLeading, columnDimensions), dot.rhsContracting());
    sum =
        ProductSum.of(
            View.transpose(operation.operand(0), lhsOrder, pacer),
            View.transpose(operation.operand(1), rhsOrder, pacer),
            result.type(),
            pacer);
  }

  public static ArrayLiteral dot(Application operation) {
    return dot(operation, operation.attributes(Attributes.Dot.class));
  }

  public static ArrayLiteral dot(Application operation, Attributes.Dot dot) {
    Dots dots = new Dots(operation, dot, List.of());
    for (Walk row = dots.allRows(); row.next(); ) {
      dots.computeRow(row, 0);
    }
    return Conversion.convert(dots.result, operation.shape().type(), dots.pacer);
  }

  /** One dimension of the left operand is cut into consecutive groups of given sizes. */
  public static ArrayLiteral raggedDot(Application operation) {
    Attributes.RaggedDot ragged = operation.attributes(Attributes.RaggedDot.class);
    int dimension = ragged.lhsRagged().getFirst();
    if (ragged.dot().lhsBatch().contains(dimension)) {
      return dot(operation, ragged.dot());
    }
    Dots dots = new Dots(operation, ragged.dot(), ragged.rhsGroup());
    List<Integer> contracting = ragged.dot().lhsContracting();
    if (contracting.contains(dimension)) {
      dots.sumByGroup(Groups.of(operation.operand(2), dots.lhs, contracting, dimension));
    } else {
      dots.pickByGroup(Groups.of(operation.operand(2), dots.lhs, dots.rowDimensions, dimension));
    }
    return Conversion.convert(dots.result, operation.shape().type(), dots.pacer);
  }

  private Walk allRows() {
    return new Walk(new long[] {batches, rows}, pacer);
  }

  private void computeRow(Walk row, long group) {
    long firstColumn = (group * batches + row.index(0)) * columns;
    for (long column = 0; column < columns; column++) {
      sum.add(row.position() * depth, (firstColumn + column) * depth, depth);
      sum.finish(result, row.position() * columns + column);
    }
  }

  /** Each row meets its group's matrix. Rows past the last group stay zero. */
  private void pickByGroup(Groups groups) {
    for (Walk row = allRows(); row.next(); ) {
      long line = row.position() / groups.inner() / groups.size();
      long index = row.position() / groups.inner() % groups.size();
      long end = 0;
      for (long group = 0; group < groups.count(); group++) {
        end = groups.end(line, group, end);
        if (index < end) {
          computeRow(row, group);
          break;
        }
      }
    }
  }

  /** Each group of the depth gives a matrix of its own. */
  private void sumByGroup(Groups groups) {
    long lineLength = groups.size() * groups.inner();
    long lines = lineLength == 0 ? 0 : depth / lineLength;
    for (Walk at = new Walk(new long[] {batches, rows, columns}, pacer); at.next(); ) {
      long lhsStart = (at.index(0) * rows + at.index(1)) * depth;
      long rhsStart = (at.index(0) * columns + at.index(2)) * depth;
      long[] starts = new long[ElementAccess.heapLength(lines)];
      for (long group = 0; group < groups.count(); group++) {
        for (int line = 0; line < lines; line++) {
          long end = groups.end(at.index(0) * lines + line, group, starts[line]);
          long first = line * lineLength + starts[line] * groups.inner();
          sum.add(lhsStart + first, rhsStart + first, (end - starts[line]) * groups.inner());
          starts[line] = end;
        }
        sum.finish(result, group * batches * rows * columns + at.position());
      }
    }
  }

  /**
   * The cuts of a ragged dimension.
   *
   * @param sizes the groups' sizes: one list, or one for each line along the ragged dimension
   * @param size the size of the ragged dimension
   * @param inner the indices spanned by the dimensions of its kind that follow it
   */
  private record Groups(ArrayLiteral sizes, long size, long inner) {
    static Groups of(ArrayLiteral sizes, ArrayShape lhs, List<Integer> kind, int ragged) {
      List<Integer> following = kind.subList(kind.indexOf(ragged) + 1, kind.size());
      return new Groups(sizes, lhs.dimension(ragged), ElementAccess.count(lhs, following));
    }

    long count() {
      return sizes.shape().dimensions().getLast();
    }

    long end(long line, long group, long start) {
      long index = sizes.shape().rank() == 1 ? group : line * count() + group;
      return start + Math.clamp(ElementAccess.getIndex(sizes, index), 0, size - start);
    }
  }
}
