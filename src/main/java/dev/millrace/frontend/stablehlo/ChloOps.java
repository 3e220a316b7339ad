package dev.millrace.frontend.stablehlo;

import static dev.millrace.frontend.stablehlo.Checks.require;
import static dev.millrace.hlo.build.Builder.resized;
import static dev.millrace.hlo.build.Builder.shapesOf;
import static dev.millrace.hlo.build.Builder.sizesOf;
import static java.util.Collections.nCopies;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.MlirRegion;
import dev.millrace.frontend.stablehlo.special.BesselFunctions;
import dev.millrace.frontend.stablehlo.special.ElementaryFunctions;
import dev.millrace.frontend.stablehlo.special.ErrorFunctions;
import dev.millrace.frontend.stablehlo.special.GammaFunctions;
import dev.millrace.frontend.stablehlo.special.Term;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.expand.Scan;
import dev.millrace.hlo.expand.Written;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.function.UnaryOperator;

/** CHLO: the operations that clients have and StableHLO does not. */
final class ChloOps {
  private static final List<Opcode> OPCODES =
      List.of(
          Opcode.ACOS,
          Opcode.ACOSH,
          Opcode.ASIN,
          Opcode.ASINH,
          Opcode.ATANH,
          Opcode.COSH,
          Opcode.ERF,
          Opcode.MULHI,
          Opcode.SINH,
          Opcode.TAN);

  /** Each is also {@code chlo.broadcast_} and its name, which broadcasts as NumPy does. */
  private static final List<String> BROADCASTING =
      List.of(
          "chlo.next_after",
          "chlo.polygamma",
          "chlo.zeta",
          "stablehlo.add",
          "stablehlo.and",
          "stablehlo.atan2",
          "stablehlo.compare",
          "stablehlo.complex",
          "stablehlo.divide",
          "stablehlo.maximum",
          "stablehlo.minimum",
          "stablehlo.multiply",
          "stablehlo.or",
          "stablehlo.power",
          "stablehlo.remainder",
          "stablehlo.select",
          "stablehlo.shift_left",
          "stablehlo.shift_right_arithmetic",
          "stablehlo.shift_right_logical",
          "stablehlo.subtract",
          "stablehlo.xor");

  private ChloOps() {}

  static void define(OpTable table) {
    OPCODES.forEach(opcode -> table.one("chlo." + opcode, ElementwiseOps.plain(opcode)));
    for (String name : BROADCASTING) {
      table.many(
          "chlo.broadcast_" + name.substring(name.indexOf('.') + 1),
          op -> op.with(broadcastTogether(op), op.fields()).convertAs(name));
    }
    table.many("chlo.constant", op -> op.convertAs("stablehlo.constant"));
    table.one("chlo.constant_like", ChloOps::constantLike);
    table.many("chlo.top_k", op -> topK(op, op.onlyArray(), op.fields().integer("k")));
    table.many("chlo.scan", ChloOps::scan);
    unary(table, "atan", ElementaryFunctions::atan);
    unary(table, "conj", ElementaryFunctions::conjugate);
    unary(table, "square", ElementaryFunctions::square);
    unary(table, "is_inf", x -> x.abs().is(Direction.EQ, Double.POSITIVE_INFINITY));
    unary(table, "is_pos_inf", x -> x.is(Direction.EQ, Double.POSITIVE_INFINITY));
    unary(table, "is_neg_inf", x -> x.is(Direction.EQ, Double.NEGATIVE_INFINITY));
    unary(table, "erfc", x -> ErrorFunctions.erfc(x.widened()).as(x.type()));
    unary(table, "erf_inv", x -> ErrorFunctions.erfInverse(x.widened()).as(x.type()));
    unary(table, "bessel_i1e", x -> BesselFunctions.i1e(x.widened()).as(x.type()));
    unary(table, "lgamma", x -> GammaFunctions.logGamma(x.widened()).as(x.type()));
    unary(table, "digamma", x -> GammaFunctions.digamma(x.widened()).as(x.type()));
    binary(
        table,
        "polygamma",
        (n, x) -> GammaFunctions.polygamma(n.widened(), x.widened()).as(x.type()));
    binary(table, "zeta", (s, q) -> GammaFunctions.zeta(s.widened(), q.widened()).as(q.type()));
    binary(table, "next_after", ElementaryFunctions::nextAfter);
  }

  /**
   * Whether HLO has this operation as an opcode. An artifact carries such a one as a composite or
   * as a custom call of that name, and the opcode is better than the decomposition.
   */
  static boolean hasOpcode(String name) {
    String mnemonic = name.startsWith("chlo.") || name.startsWith("mhlo.") ? name.substring(5) : "";
    return mnemonic.equals("top_k")
        || name.equals("mhlo.topk")
        || Opcode.named(mnemonic).filter(OPCODES::contains).isPresent();
  }

  private static void unary(OpTable table, String name, UnaryOperator<Term> function) {
    table.one("chlo." + name, op -> function.apply(new Term(op.b(), op.onlyArray())).value());
  }

  private static void binary(OpTable table, String name, BinaryOperator<Term> function) {
    table.one(
        "chlo." + name,
        op -> {
          Instruction left = op.arrays(2).getFirst();
          Instruction right = op.operands().getLast();
          require(left.shape().matches(right.shape()), "its operands must have one type");
          return function.apply(new Term(op.b(), left), new Term(op.b(), right)).value();
        });
  }

  static List<Instruction> topK(OpSite op, Instruction operand, long k) {
    boolean largest = op.fields().integer("largest", 1) != 0;
    return op.b()
        .unpack(op.b().make(Opcode.TOPK, List.of(operand), new Attributes.TopK(k, largest)));
  }

  private static Instruction constantLike(OpSite op) {
    ArrayShape shape = ArrayShape.of(op.resultElement(), sizesOf(op.onlyArray()));
    return op.fields().get("value") instanceof Attribute.Real(double value)
        ? op.b().filledWithReal(shape, value)
        : op.b().filled(shape, op.fields().integer("value"));
  }

  private static List<Instruction> broadcastTogether(OpSite op) {
    int rank = op.arrays().stream().mapToInt(it -> sizesOf(it).size()).max().orElseThrow();
    List<Integer> named = op.fields().dimensions("broadcast_dimensions");
    List<Long> sizes = new ArrayList<>(nCopies(rank, 1L));
    List<List<Integer>> places = new ArrayList<>();
    for (Instruction operand : op.operands()) {
      List<Long> own = sizesOf(operand);
      boolean placed = own.size() < rank && named.size() == own.size();
      places.add(placed ? named : Axes.range(rank - own.size(), rank));
      require(
          Axes.range(rank).containsAll(places.getLast()),
          "broadcast_dimensions must be within its rank");
      for (int d = 0; d < own.size(); d++) {
        if (own.get(d) != 1) {
          sizes.set(places.getLast().get(d), own.get(d));
        }
      }
    }
    return Axes.range(places.size()).stream()
        .map(
            i ->
                MovementOps.broadcast(
                    op.b(), op.operands().get(i), List.copyOf(sizes), places.get(i)))
        .toList();
  }

  /** What the step uses from outside rides along as further carries. */
  private static List<Instruction> scan(OpSite op) {
    Builder b = op.b();
    MlirRegion region = op.regions(1).getFirst();
    int dimension = op.fields().dimension("dimension");
    int count = op.operands().size();
    int inputs = OpFields.narrow(op.fields().longs("operandSegmentSizes", 2, -1).getFirst());
    int outputs = op.resultTypes().size() - (count - inputs);
    require(
        inputs >= 0 && inputs <= count && outputs >= 0, "it must give each carry that it takes");
    Captures captures = Captures.of(op, List.of(region));
    List<Instruction> operands = Axes.join(op.operands(), captures.passed());
    List<Shape> taken = new ArrayList<>(shapesOf(operands));
    long length = inputs > 0 ? 0 : op.fields().integer("scan_dim_size");
    for (int i = 0; i < inputs; i++) {
      List<Long> sizes = sizesOf(op.arrays().get(i));
      require(
          dimension >= 0 && dimension < sizes.size(), "its dimension must be one of each input");
      length = sizes.get(dimension);
      taken.set(i, resized(operands.get(i), Axes.splice(sizes, dimension, List.of())));
    }
    Computation step =
        b.computation(
            b.name() + ".step",
            taken,
            (inner, all) -> {
              List<Instruction> riding = all.subList(count, all.size());
              return inner.tuple(
                  Axes.join(captures.inline(region, inner, all.subList(0, count), riding), riding));
            });
    List<Shape> results = new ArrayList<>(shapesOf(step.root().operands()));
    require(results.size() == outputs + operands.size() - inputs, "its step must give each result");
    for (int i = 0; i < outputs; i++) {
      require(
          results.get(i) instanceof ArrayShape slice && dimension >= 0 && dimension <= slice.rank(),
          "its dimension must be one of each output");
      List<Long> sizes = new ArrayList<>(results.get(i).asArray().dimensions());
      sizes.add(dimension, length);
      results.set(i, ArrayShape.of(results.get(i).asArray().type(), sizes));
    }
    Scan scan = new Scan(dimension, operands.size() - inputs, op.fields().flag("is_reverse"), step);
    Instruction all =
        new Written(b, "scan", new TupleShape(results), operands).expand(scan::expand);
    return b.unpack(all).subList(0, op.resultTypes().size());
  }
}
