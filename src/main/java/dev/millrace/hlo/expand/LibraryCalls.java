package dev.millrace.hlo.expand;

import static dev.millrace.hlo.Attributes.Compare.Direction.EQ;
import static dev.millrace.hlo.Attributes.Compare.Direction.GT;
import static dev.millrace.hlo.Attributes.Compare.Direction.LT;
import static dev.millrace.hlo.Opcode.ADD;
import static dev.millrace.hlo.Opcode.CALL;
import static dev.millrace.hlo.Opcode.CHOLESKY;
import static dev.millrace.hlo.Opcode.DOT;
import static dev.millrace.hlo.Opcode.GATHER;
import static dev.millrace.hlo.Opcode.MULTIPLY;
import static dev.millrace.hlo.Opcode.SCATTER;
import static dev.millrace.hlo.Opcode.SELECT;
import static dev.millrace.hlo.Opcode.TRIANGULAR_SOLVE;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Precision;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Shape;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Set;

/** Calls of sorting, solving and sparse libraries, each a few opcodes. */
final class LibraryCalls {
  /** Number 0 stands for a field that is left out. */
  private static final List<String> TRANSPOSES =
      List.of("NO_TRANSPOSE", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT");

  private LibraryCalls() {}

  static Instruction hostExecute(Written w, Desugaring.Call call) {
    List<Computation> called = call.custom().called();
    w.require(called.size() == 1, "it must call one computation");
    return w.builder().make(CALL, w.shape(), w.operands(), new Attributes.Call(called.getFirst()));
  }

  static Instruction triangularSolve(Written w, Desugaring.Call call) {
    List<Instruction> operands = w.arrays(2, 2);
    LibraryConfig config =
        LibraryConfig.of(
            w,
            call,
            "triangular_solve_options",
            Set.of("left_side", "lower", "unit_diagonal", "transpose_a"));
    String transpose = config.choice("transpose_a", TRANSPOSES);
    Attributes solve =
        new Attributes.TriangularSolve(
            config.flag("left_side"),
            config.flag("lower"),
            config.flag("unit_diagonal"),
            Arrays.stream(Attributes.TriangularSolve.Transpose.values())
                .filter(known -> known.name().equals(transpose))
                .findFirst()
                .orElseThrow(
                    () -> w.refusal(Fault.HLO_INVALID, "transpose_a cannot be " + transpose)));
    return w.finish(List.of(w.builder().make(TRIANGULAR_SOLVE, operands, solve)));
  }

  /** A failure gives NaN, which is what the dump makes of a status other than zero. */
  static Instruction cholesky(Written w, Desugaring.Call call) {
    boolean lower = LibraryConfig.of(w, call, "cholesky_options", Set.of("lower")).flag("lower");
    return w.finish(
        List.of(w.builder().make(CHOLESKY, w.arrays(1, 1), new Attributes.Cholesky(lower))));
  }

  /** {@code alpha * a * transpose(a) + beta * c}, in both triangles. */
  static Instruction symmetricProduct(Written w, Desugaring.Call call) {
    Builder b = w.builder();
    List<Instruction> operands = w.arrays(4, 4);
    Instruction a = operands.getFirst();
    int rank = a.arrayShape().rank();
    List<Integer> batch = Axes.range(rank - 2);
    call.custom().options().requireOnly("transpose");
    boolean transposed = call.custom().options().isSet("transpose");
    List<Integer> summed = List.of(rank - (transposed ? 2 : 1));
    Instruction square =
        b.make(
            DOT,
            List.of(a, a),
            new Attributes.Dot(batch, summed, batch, summed, Precision.HIGHEST));
    Instruction sum =
        b.apply(ADD, b.scaled(square, operands.get(2)), b.scaled(operands.get(1), operands.get(3)));
    return w.finish(List.of(sum));
  }

  /** A stable sort of each row. Floats are in total order, except that the zeros are equal. */
  static Instruction radixSort(Written w, Desugaring.Call call) {
    Builder b = w.builder();
    List<Instruction> operands = w.arrays(1, 2);
    ArrayShape keys = operands.getFirst().arrayShape();
    call.custom().options().requireOnly("descending", "batch_size");
    boolean descending = call.custom().options().isSet("descending");
    Attributes.Compare order = new Attributes.Compare(descending ? GT : LT, keys.type().isFloat());
    List<Shape> compared = new ArrayList<>();
    for (Instruction operand : operands) {
      compared.addAll(Collections.nCopies(2, ArrayShape.of(operand.arrayShape().type())));
    }
    Computation comparator =
        b.computation(
            "compare",
            compared,
            (c, p) -> c.compare(order, withOneZero(c, p.get(0)), withOneZero(c, p.get(1))));
    return w.finish(b.sort(operands, new Attributes.Sort(keys.rank() - 1, true, comparator)));
  }

  private static Instruction withOneZero(Builder b, Instruction key) {
    if (!key.arrayShape().type().isFloat()) {
      return key;
    }
    Instruction zero = b.filledWithReal(key.arrayShape(), 0);
    return b.apply(SELECT, b.compare(EQ, key, zero), zero, key);
  }

  /** A matrix in compressed rows (values, row starts, columns) times a dense vector or matrix. */
  static Instruction sparseProduct(Written w, Desugaring.Call call) {
    Builder b = w.builder();
    List<Instruction> operands = w.arrays(4, 4);
    Instruction values = operands.get(0);
    ArrayShape starts = operands.get(1).arrayShape();
    w.require(
        values.arrayShape().rank() == 1 && starts.rank() == 1,
        "it takes vectors of values and of row starts");
    // An entry's row is the number of later rows that start at or before it. What follows the
    // last row is padding, and lands outside the result.
    Instruction ends = b.slice(operands.get(1), 0, 1, starts.dimension(0));
    long count = values.arrayShape().dimension(0);
    Instruction marks =
        sumRows(
            b, ArrayShape.of(starts.type(), count), ends, b.filledWithReal(ends.arrayShape(), 1));
    WindowDimension earlier =
        new WindowDimension(Math.max(count, 1), 1, Math.max(count - 1, 0), 0, 1, 1, false);
    Instruction zero = b.scalar(starts.type(), 0);
    Computation add = b.combiner(ADD, zero.arrayShape());
    Instruction rows =
        b.reduceWindow(List.of(marks), List.of(zero), List.of(earlier), add).getFirst();
    Instruction dense = rows(w, operands.get(3), operands.get(2));
    Instruction terms = b.apply(MULTIPLY, dense, b.broadcast(values, sizesOf(dense), List.of(0)));
    return w.finish(List.of(sumRows(b, w.result(0), rows, terms)));
  }

  /** The rows of an array that a vector of indices names. */
  static Instruction rows(Written w, Instruction array, Instruction indices) {
    w.require(!sizesOf(array).isEmpty(), "it takes an array with rows, not a scalar");
    List<Long> row = Axes.splice(sizesOf(array), 0, List.of(1L));
    return w.builder()
        .make(
            GATHER, List.of(array, indices), new Attributes.Gather(byRows(row.size()), row, false));
  }

  private static Instruction sumRows(
      Builder b, ArrayShape shape, Instruction rows, Instruction terms) {
    Computation add = b.combiner(ADD, ArrayShape.of(shape.type()));
    Attributes scatter = new Attributes.Scatter(byRows(shape.rank()), false, false, add);
    return b.make(SCATTER, List.of(b.zeros(shape), rows, terms), scatter);
  }

  private static IndexingDimensions byRows(int rank) {
    List<Integer> inRow = Axes.range(1, rank);
    return new IndexingDimensions(inRow, List.of(0), List.of(0), List.of(), List.of(), 1);
  }
}
