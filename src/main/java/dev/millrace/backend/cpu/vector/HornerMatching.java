package dev.millrace.backend.cpu.vector;

import dev.millrace.backend.cpu.vector.LaneKernels.Absorption;
import dev.millrace.backend.cpu.vector.LaneKernels.Match;
import dev.millrace.compiler.kernel.Body;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import java.lang.invoke.MethodHandles;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Finds polynomials with constant coefficients among a body's nodes. */
final class HornerMatching {
  /** {@code inner * x + constant}. */
  private record Term(NodeValue inner, double constant, List<NodeValue> absorbed) {}

  private static final int MIN_TERMS = 2;

  private static final KernelTemplate<VectorHorner.Form, Horner> POLYNOMIALS =
      new KernelTemplate<>(MethodHandles.lookup(), VectorHorner.class, Horner.class);

  private HornerMatching() {}

  static @Nullable Match match(Body body, Node.Apply node, Absorption absorption) {
    boolean isFused = node.op() == Op.FUSED_MULTIPLY_ADD;
    for (NodeValue x : factors(body, node, absorption)) {
      List<Double> constants = new ArrayList<>();
      List<NodeValue> absorbed = new ArrayList<>();
      Term term = Objects.requireNonNull(term(body, node, x, absorption));
      while (true) {
        constants.addFirst(term.constant());
        absorbed.addAll(term.absorbed());
        Term next =
            !term.inner().equals(x)
                    && absorption.allows(term.inner(), 1)
                    && body.node(term.inner()) instanceof Node.Apply inner
                    && inner.op() == node.op()
                ? term(body, inner, x, absorption)
                : null;
        if (next == null) {
          break;
        }
        absorbed.add(term.inner());
        term = next;
      }
      if (constants.size() >= MIN_TERMS) {
        Horner horner = POLYNOMIALS.of(new VectorHorner.Form(node.type(), isFused));
        double[] further = constants.stream().mapToDouble(Double::doubleValue).toArray();
        return new Match(
            (result, inX, inY, _, _, uniform, lanes) ->
                horner.run(result, inX, inY, uniform, further, lanes),
            List.of(x, term.inner()),
            absorbed);
      }
    }
    return null;
  }

  /** The two factors of a node that adds a constant to a product; else none. */
  private static List<NodeValue> factors(Body body, Node.Apply node, Absorption absorption) {
    List<NodeValue> arguments = node.arguments();
    if (!node.type().isFloat() || !(body.node(arguments.getLast()) instanceof Node.Constant)) {
      return List.of();
    }
    if (node.op() == Op.FUSED_MULTIPLY_ADD) {
      return arguments.subList(0, 2);
    }
    return node.op() == Op.ADD
            && absorption.allows(arguments.getFirst(), 1)
            && body.node(arguments.getFirst()) instanceof Node.Apply product
            && product.op() == Op.MULTIPLY
        ? product.arguments()
        : List.of();
  }

  private static @Nullable Term term(
      Body body, Node.Apply node, NodeValue x, Absorption absorption) {
    List<NodeValue> factors = factors(body, node, absorption);
    if (!factors.contains(x)) {
      return null;
    }
    long bits = ((Node.Constant) body.node(node.arguments().getLast())).bits();
    return new Term(
        factors.get(1 - factors.indexOf(x)),
        node.type().isWide() ? Double.longBitsToDouble(bits) : Float.intBitsToFloat((int) bits),
        node.op() == Op.ADD ? List.of(node.arguments().getFirst()) : List.of());
  }
}
