package dev.millrace.compiler.pass.linalg;

import static dev.millrace.hlo.Opcode.ADD;
import static dev.millrace.hlo.Opcode.MAXIMUM;
import static dev.millrace.hlo.Opcode.MINIMUM;
import static dev.millrace.hlo.Opcode.MULTIPLY;
import static dev.millrace.hlo.Opcode.OR;
import static dev.millrace.hlo.Opcode.SUBTRACT;

import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import java.util.List;

/** Jacobi's method on symmetric matrices: ascending values, and vectors as columns. */
record JacobiEigen(Instruction values, Instruction vectors, Instruction failed) {
  /** Reads the lower triangles of {@code [n, n, batch]}. */
  static JacobiEigen of(JacobiSweeps sweeps, Instruction given) {
    Builder builder = sweeps.builder();
    JacobiSweeps.Scaled scaled =
        sweeps.scaled(
            builder.select(
                sweeps.places(Direction.GE), given, builder.transpose(given, List.of(1, 0, 2))));
    List<Instruction> last =
        sweeps.run(scaled.matrices(), (inner, a) -> inner.isUnfinished(a, 1), JacobiEigen::step);
    Instruction failed =
        builder.apply(
            OR,
            builder.apply(Opcode.NOT, scaled.isFinite()),
            sweeps.isUnfinished(last.getFirst(), 1));
    Instruction diagonal = sweeps.diagonal(last.getFirst());
    Instruction order = sweeps.order(diagonal);
    Instruction values =
        builder.apply(MULTIPLY, sweeps.arranged(diagonal, order), sweeps.overRows(scaled.scale()));
    return new JacobiEigen(
        sweeps.unless(failed, values),
        sweeps.unless(failed, sweeps.arranged(last.getLast(), order)),
        failed);
  }

  private static List<Instruction> step(
      JacobiSweeps sweeps, Instruction partner, Instruction a, Instruction v) {
    Builder builder = sweeps.builder();
    long n = sweeps.n();
    Instruction own = sweeps.indices();
    Instruction upper =
        builder.apply(
            ADD,
            builder.apply(MULTIPLY, builder.apply(MINIMUM, own, partner), n),
            builder.apply(MAXIMUM, own, partner));
    Instruction entry = sweeps.take(builder.reshape(a, List.of(n * n, sweeps.batch())), 0, upper);
    Instruction diagonal = sweeps.diagonal(a);
    JacobiSweeps.Rotations rotations = sweeps.rotations(partner, entry, diagonal, 1);
    Instruction rotated = sweeps.rotate(sweeps.rotate(a, 0, rotations), 1, rotations);
    Instruction isPair =
        builder.compare(Direction.EQ, sweeps.spread(partner, 0), sweeps.spread(own, 1));
    Instruction newDiagonal =
        builder.apply(SUBTRACT, diagonal, builder.apply(MULTIPLY, rotations.tangent(), entry));
    Instruction next =
        builder.select(
            sweeps.places(Direction.EQ),
            sweeps.spread(newDiagonal, 0, 2),
            builder.select(isPair, sweeps.real(0), rotated));
    return List.of(next, sweeps.rotate(v, 1, rotations));
  }
}
