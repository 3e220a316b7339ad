package dev.millrace.compiler.pass.linalg;

import static dev.millrace.hlo.Opcode.MULTIPLY;
import static dev.millrace.hlo.Opcode.NEGATE;
import static dev.millrace.hlo.Opcode.OR;
import static dev.millrace.hlo.Opcode.SQRT;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.CallOptions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.List;
import java.util.Map;

/**
 * The one-sided method, which rotates the columns of {@code [m, n, batch]}, with {@code m >= n},
 * until they are orthogonal. Their lengths are then the singular values, here in descending order.
 *
 * @param columns the left vectors, each times its scaled value
 */
record JacobiSvd(
    JacobiSweeps sweeps,
    Instruction values,
    Instruction columns,
    Instruction right,
    Instruction failed) {
  static JacobiSvd of(JacobiSweeps sweeps, Instruction given) {
    Builder builder = sweeps.builder();
    JacobiSweeps.Scaled scaled = sweeps.scaled(given);
    List<Instruction> last =
        sweeps.run(scaled.matrices(), JacobiSvd::isUnfinished, JacobiSvd::step);
    Instruction a = last.getFirst();
    Instruction failed =
        builder.apply(OR, builder.apply(Opcode.NOT, scaled.isFinite()), isUnfinished(sweeps, a));
    Instruction squares = products(builder, a, a);
    Instruction order = sweeps.order(builder.apply(NEGATE, squares));
    Instruction lengths = builder.apply(SQRT, sweeps.arranged(squares, order));
    // A column whose squares underflow would make a reflection that is not orthogonal.
    Instruction counts =
        builder.compare(
            Direction.GT,
            squares,
            sweeps.real(sweeps.type() == ElementType.F32 ? 0x1p-72 : 0x1p-400));
    Instruction kept =
        builder.select(builder.broadcast(counts, sizesOf(a), List.of(1, 2)), a, sweeps.real(0));
    return new JacobiSvd(
        sweeps,
        sweeps.unless(failed, builder.apply(MULTIPLY, lengths, sweeps.overRows(scaled.scale()))),
        sweeps.arranged(kept, order),
        sweeps.unless(failed, sweeps.arranged(last.getLast(), order)),
        failed);
  }

  /** The first so many left vectors. A QR gives them also where a column is zero or missing. */
  Instruction left(long count) {
    Builder builder = sweeps.builder();
    Instruction matrices = builder.transpose(columns, List.of(2, 0, 1));
    Shape scales = ArrayShape.of(sweeps.type(), sweeps.batch(), sweeps.n());
    List<Instruction> qr =
        builder.unpack(
            call("Qr", new TupleShape(List.of(matrices.shape(), scales)), List.of(matrices)));
    Instruction packed = builder.pad(qr.getFirst(), sweeps.real(0), 2, 0, count - sweeps.n());
    Instruction q =
        call(
            "ProductOfElementaryHouseholderReflectors",
            packed.shape(),
            List.of(packed, qr.getLast()));
    Instruction r = builder.transpose(builder.slice(packed, 1, 0, count), List.of(1, 2, 0));
    Instruction diagonal =
        new JacobiSweeps(builder, sweeps.type(), count, sweeps.batch()).diagonal(r);
    Instruction vectors = builder.transpose(q, List.of(1, 2, 0));
    Instruction isTurned =
        builder.broadcast(
            builder.compare(Direction.LT, diagonal, sweeps.real(0)),
            sizesOf(vectors),
            List.of(1, 2));
    return sweeps.unless(failed, builder.select(isTurned, builder.apply(NEGATE, vectors), vectors));
  }

  private Instruction call(String target, Shape shape, List<Instruction> operands) {
    Attributes attributes = new Attributes.CustomCall(target, CallOptions.of(Map.of()), List.of());
    return sweeps.builder().make(Opcode.CUSTOM_CALL, shape, operands, attributes);
  }

  private static List<Instruction> step(
      JacobiSweeps sweeps, Instruction partner, Instruction a, Instruction v) {
    Instruction entry = products(sweeps.builder(), a, sweeps.take(a, 1, partner));
    JacobiSweeps.Rotations rotations =
        sweeps.rotations(partner, entry, products(sweeps.builder(), a, a), 2);
    return List.of(sweeps.rotate(a, 1, rotations), sweeps.rotate(v, 1, rotations));
  }

  /** The bound is above a product's own rounding, which no rotation removes. */
  private static Instruction isUnfinished(JacobiSweeps sweeps, Instruction a) {
    Builder builder = sweeps.builder();
    long m = sizesOf(a).getFirst();
    List<Long> sizes = List.of(m, sweeps.n(), sweeps.n(), sweeps.batch());
    Instruction gram =
        products(
            builder,
            builder.broadcast(a, sizes, List.of(0, 1, 3)),
            builder.broadcast(a, sizes, List.of(0, 2, 3)));
    return sweeps.isUnfinished(gram, 4.0 + (double) m);
  }

  private static Instruction products(Builder builder, Instruction left, Instruction right) {
    return builder.sum(builder.apply(MULTIPLY, left, right), List.of(0));
  }
}
