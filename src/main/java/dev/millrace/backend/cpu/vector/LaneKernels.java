package dev.millrace.backend.cpu.vector;

import static dev.millrace.compiler.kernel.ValueType.F32;
import static dev.millrace.compiler.kernel.ValueType.F64;
import static dev.millrace.compiler.kernel.ValueType.I32;
import static dev.millrace.compiler.kernel.ValueType.I64;

import dev.millrace.compiler.kernel.Body;
import dev.millrace.compiler.kernel.Combiner;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.ValueType;
import java.lang.invoke.MethodHandles;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorOperators.Associative;
import jdk.incubator.vector.VectorOperators.Binary;
import jdk.incubator.vector.VectorOperators.Comparison;
import jdk.incubator.vector.VectorOperators.Operator;
import org.jspecify.annotations.Nullable;

/** Finds the vector loop for a node, and for as many of the nodes before it as that can take in. */
public final class LaneKernels {
  /**
   * A loop that computes a node.
   *
   * @param absorbed the nodes that it computes on the way, and never stores
   */
  public record Match(LaneKernel kernel, List<NodeValue> operands, List<NodeValue> absorbed) {}

  /** Says which values need no register of their own. */
  @FunctionalInterface
  public interface Absorption {
    /** Whether a value has just so many users, and is computed when they are. */
    boolean allows(NodeValue value, int users);
  }

  /** A node as one operation of a {@link VectorMap}. */
  private record Step(Operator op, List<NodeValue> operands, List<NodeValue> absorbed) {}

  private static final KernelTemplate<VectorMap.Form, LaneKernel> MAPS =
      new KernelTemplate<>(MethodHandles.lookup(), VectorMap.class, LaneKernel.class);
  private static final KernelTemplate<VectorComparison.Form, LaneKernel> COMPARISONS =
      new KernelTemplate<>(MethodHandles.lookup(), VectorComparison.class, LaneKernel.class);
  private static final KernelTemplate<VectorSelection.Form, LaneKernel> SELECTIONS =
      new KernelTemplate<>(MethodHandles.lookup(), VectorSelection.class, LaneKernel.class);
  private static final KernelTemplate<VectorConversion.Form, LaneKernel> CONVERSIONS =
      new KernelTemplate<>(MethodHandles.lookup(), VectorConversion.class, LaneKernel.class);
  private static final KernelTemplate<VectorFold.Form, RowFold> FOLDS =
      new KernelTemplate<>(MethodHandles.lookup(), VectorFold.class, RowFold.class);

  private static final Set<Set<ValueType>> CONVERTED =
      Set.of(Set.of(I32, F32), Set.of(I32, I64), Set.of(F32, F64));

  private LaneKernels() {}

  public static @Nullable Match match(Body body, Node.Apply node, Absorption absorption) {
    List<NodeValue> arguments = node.arguments();
    ValueType source = arguments.getFirst().type();
    Match polynomial = HornerMatching.match(body, node, absorption);
    if (polynomial != null) {
      return polynomial;
    }
    Step step = step(body, node, absorption);
    if (step != null) {
      return chain(body, node.type(), step, absorption);
    }
    LaneKernel kernel = null;
    if (node.op() == Op.SELECT && Species.hasMasks(node.type())) {
      kernel = SELECTIONS.of(new VectorSelection.Form(node.type().isWide()));
    } else if (node.op().isComparison() && Species.hasMasks(source)) {
      kernel =
          COMPARISONS.of(new VectorComparison.Form(source, LaneOperators.comparison(node.op())));
    } else if (node.op() == Op.CONVERT && CONVERTED.contains(EnumSet.of(source, node.type()))) {
      kernel = CONVERSIONS.of(new VectorConversion.Form(source, node.type()));
    }
    return kernel == null ? null : new Match(kernel, arguments, List.of());
  }

  /** Null unless the combiner is one associative operation. */
  public static @Nullable RowFold fold(Combiner combiner) {
    ValueType type = combiner.results().getFirst().type();
    return Species.hasMasks(type)
            && combiner.singleOp().map(op -> LaneOperators.of(op, type)).orElse(null)
                instanceof Associative op
        ? FOLDS.of(new VectorFold.Form(type, op))
        : null;
  }

  /** Goes back from a step through those that compute an operand of it, while there is room. */
  private static Match chain(Body body, ValueType type, Step last, Absorption absorption) {
    List<VectorMap.Link> links = new ArrayList<>();
    List<NodeValue> operands = new ArrayList<>();
    List<NodeValue> absorbed = new ArrayList<>(last.absorbed());
    Step step = last;
    for (int side = 0; links.size() + 1 < VectorMap.MAX_LINKS && side < sides(step); ) {
      NodeValue value = step.operands().get(side);
      NodeValue other = step.operands().get(1 - side);
      Step before =
          !value.equals(other)
                  && absorption.allows(value, step.op() instanceof Comparison ? 2 : 1)
                  && body.node(value) instanceof Node.Apply apply
                  && HornerMatching.match(body, apply, absorption) == null
              ? step(body, apply, absorption)
              : null;
      if (before == null || before.op() instanceof VectorOperators.Ternary) {
        side++;
        continue;
      }
      links.addFirst(
          new VectorMap.Link(step.op(), side == 1 && !(step.op() instanceof Associative)));
      operands.addFirst(other);
      absorbed.add(value);
      absorbed.addAll(before.absorbed());
      step = before;
      side = 0;
    }
    links.addFirst(new VectorMap.Link(step.op(), false));
    operands.addAll(0, step.operands());
    if (step.op() instanceof VectorOperators.Unary) {
      operands.addFirst(operands.getFirst());
    }
    return new Match(MAPS.of(new VectorMap.Form(type, List.copyOf(links))), operands, absorbed);
  }

  /** How many of a step's operands could be the result of a link before it. */
  private static int sides(Step step) {
    if (step.op() instanceof Comparison) {
      return 1;
    }
    return step.op() instanceof Binary && !LaneOperators.isShift(step.op()) ? 2 : 0;
  }

  private static @Nullable Step step(Body body, Node.Apply node, Absorption absorption) {
    if (node.op() == Op.SELECT) {
      return Species.hasMasks(node.type()) ? bound(body, node.arguments(), absorption) : null;
    }
    Operator op = LaneOperators.of(node.op(), node.type());
    // The API wraps a shift's count, so that must be known to be within the width.
    boolean fits =
        op != null
            && (!LaneOperators.isShift(op)
                || (body.node(node.arguments().getLast()) instanceof Node.Constant count
                    && Long.compareUnsigned(count.bits(), node.type().bits()) < 0));
    return op != null && fits ? new Step(op, node.arguments(), List.of()) : null;
  }

  /** {@code x < limit ? limit : x} and its like. */
  private static @Nullable Step bound(Body body, List<NodeValue> select, Absorption absorption) {
    List<NodeValue> sides = List.of(select.get(2), select.get(1));
    if (!absorption.allows(select.getFirst(), 1)
        || !(body.node(select.getFirst()) instanceof Node.Apply test)
        || (test.op() != Op.LESS && test.op() != Op.LESS_EQUAL)) {
      return null;
    }
    Comparison mirrored = test.op() == Op.LESS ? VectorOperators.GT : VectorOperators.GE;
    Comparison op =
        test.arguments().equals(sides)
            ? LaneOperators.comparison(test.op())
            : test.arguments().equals(sides.reversed()) ? mirrored : null;
    return op == null ? null : new Step(op, sides, List.of(select.getFirst()));
  }
}
