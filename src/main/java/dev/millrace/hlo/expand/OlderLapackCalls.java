package dev.millrace.hlo.expand;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.CallOptions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * The LAPACK calls of JAX 0.4, read as today's. They take their sizes and options as scalar
 * operands, and give their workspaces as results.
 */
final class OlderLapackCalls {
  /** In a name, {@code ?} stands for the type letter: s, d, c or z. */
  static final List<String> NAMES =
      List.of(
          "blas_?trsm",
          "lapack_?gees",
          "lapack_?geev",
          "lapack_?gehrd",
          "lapack_?geqrf",
          "lapack_?gesdd",
          "lapack_?getrf",
          "lapack_?heevd",
          "lapack_?hetrd",
          "lapack_?orgqr",
          "lapack_?potrf",
          "lapack_?syevd",
          "lapack_?sytrd",
          "lapack_?ungqr");

  private final Written w;
  private final Builder b;
  private final String target;

  private OlderLapackCalls(Written w, String target) {
    this.w = w;
    this.b = w.builder();
    this.target = target;
  }

  static Instruction expand(Written w, Desugaring.Call call) {
    return new OlderLapackCalls(w, call.custom().target()).expand();
  }

  private Instruction expand() {
    String typed = target.substring(target.indexOf('_') + 1);
    boolean complex = typed.startsWith("c") || typed.startsWith("z");
    return switch (typed.substring(1)) {
      case "getrf" -> call(3, 1, Map.of(), List.of(0, 1, 2));
      case "potrf" -> call(3, 1, Map.of("lower", flag(0)), List.of(0, 1));
      case "syevd", "heevd" -> call(3, 1, Map.of("lower", flag(0)), List.of(0, 1, 2));
      case "geqrf" -> call(4, 1, Map.of(), List.of(0, 1));
      case "orgqr", "ungqr" -> call(5, 2, Map.of(), List.of(0));
      case "gesdd" ->
          call(
              6,
              1,
              Map.of("full_matrices", flag(0), "compute_uv", flag(1)),
              List.of(0, 1, 2, 3, 4));
      case "geev" ->
          call(
              4,
              1,
              Map.of("compute_left", option(2), "compute_right", option(3)),
              complex ? List.of(2, 3, 4, 5) : List.of(3, 4, 5, 6, 7));
      case "gees" ->
          call(
              4,
              1,
              Map.of("sort", option(3)),
              complex ? List.of(0, 3, 2, 4, 5) : List.of(0, 3, 1, 2, 4, 5));
      case "gehrd" -> call(6, 1, Map.of("low", option(1), "high", option(2)), List.of(0, 1, 2));
      case "sytrd", "hetrd" -> call(5, 1, Map.of("lower", flag(1)), List.of(0, 1, 2, 3, 4));
      default -> triangularSolve();
    };
  }

  /**
   * @param places for each result of today's call, its place among the declared ones
   */
  private Instruction call(int scalars, int arrays, Map<String, ?> options, List<Integer> places) {
    List<Instruction> operands =
        w.arrays(scalars + arrays, scalars + arrays).subList(scalars, scalars + arrays);
    List<Shape> shapes = places.stream().<Shape>map(w::result).toList();
    Instruction call =
        b.make(
            Opcode.CUSTOM_CALL,
            shapes.size() == 1 ? shapes.getFirst() : new TupleShape(shapes),
            operands,
            new Attributes.CustomCall(target + "_ffi", CallOptions.of(options), List.of()));
    List<Instruction> results = new ArrayList<>();
    for (int place = 0; place < w.shape().leaves().size(); place++) {
      int index = places.indexOf(place);
      results.add(
          index < 0
              ? b.zeros(w.result(place))
              : shapes.size() == 1 ? call : b.element(call, index));
    }
    return w.finish(results);
  }

  private Instruction triangularSolve() {
    List<Instruction> operands = w.arrays(10, 10);
    Attributes.TriangularSolve.Transpose transpose =
        switch ((int) option(2)) {
          case 0 -> Attributes.TriangularSolve.Transpose.NO_TRANSPOSE;
          case 1 -> Attributes.TriangularSolve.Transpose.TRANSPOSE;
          default -> Attributes.TriangularSolve.Transpose.ADJOINT;
        };
    Attributes solve = new Attributes.TriangularSolve(flag(0), flag(1), flag(3), transpose);
    Instruction solution = b.make(Opcode.TRIANGULAR_SOLVE, operands.subList(8, 10), solve);
    return w.finish(List.of(b.scaled(solution, operands.get(7))));
  }

  private boolean flag(int operand) {
    return option(operand) != 0;
  }

  private long option(int operand) {
    if (operand < w.operands().size()
        && w.operands().get(operand).attributes() instanceof Attributes.Constant(ArrayLiteral value)
        && value.shape().rank() == 0) {
      return value.getLong(0);
    }
    throw w.refusal(Fault.HLO_INVALID, "operand " + operand + " must be a constant scalar");
  }
}
