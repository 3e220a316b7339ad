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
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorOperators.Associative;
import jdk.incubator.vector.VectorOperators.Binary;
import jdk.incubator.vector.VectorOperators.Comparison;
import jdk.incubator.vector.VectorOperators.Operator;
import org.jspecify.annotations.Nullable;

/**
 * Finds the vector loop for a node. There are loops only for what C2 has instructions for on AVX,
 * NEON and SVE alike, since anything else would be far slower than a loop over arrays.
 */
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

  /** One operation of a {@link VectorMap}. */
  private record Link(Operator op, List<NodeValue> operands, List<NodeValue> absorbed) {}

  private static final Specializations<VectorMap.Form, LaneKernel> MAPS =
      new Specializations<>(MethodHandles.lookup(), VectorMap.class, LaneKernel.class);
  private static final Specializations<VectorComparison.Form, LaneKernel> COMPARISONS =
      new Specializations<>(MethodHandles.lookup(), VectorComparison.class, LaneKernel.class);
  private static final Specializations<VectorSelection.Form, LaneKernel> SELECTIONS =
      new Specializations<>(MethodHandles.lookup(), VectorSelection.class, LaneKernel.class);
  private static final Specializations<VectorConversion.Form, LaneKernel> CONVERSIONS =
      new Specializations<>(MethodHandles.lookup(), VectorConversion.class, LaneKernel.class);
  private static final Specializations<VectorFold.Form, RowFold> FOLDS =
      new Specializations<>(MethodHandles.lookup(), VectorFold.class, RowFold.class);

  private static final Set<Set<ValueType>> CONVERTED =
      Set.of(Set.of(I32, F32), Set.of(I32, I64), Set.of(F32, F64));

  private LaneKernels() {}

  public static @Nullable Match match(Body body, Node.Apply node, Absorption absorption) {
    List<NodeValue> arguments = node.arguments();
    ValueType source = arguments.getFirst().type();
    Link link = link(body, node, absorption);
    if (link != null) {
      return map(body, node.type(), link, absorption);
    }
    LaneKernel kernel = null;
    if (node.op() == Op.SELECT) {
      kernel = SELECTIONS.of(new VectorSelection.Form(node.type().isWide()));
    } else if (node.op().isComparison()) {
      kernel = COMPARISONS.of(new VectorComparison.Form(source, comparison(node.op())));
    } else if (node.op() == Op.CONVERT && CONVERTED.contains(EnumSet.of(source, node.type()))) {
      kernel = CONVERSIONS.of(new VectorConversion.Form(source, node.type()));
    }
    return kernel == null ? null : new Match(kernel, arguments, List.of());
  }

  /** Null unless the combiner is one operation on 32 bits or on floats. */
  public static @Nullable RowFold fold(Combiner combiner) {
    ValueType type = combiner.results().getFirst().type();
    return type != I64
            && combiner.singleOp().map(op -> operator(op, type)).orElse(null)
                instanceof Associative op
        ? FOLDS.of(new VectorFold.Form(type, op))
        : null;
  }

  /** Joins a link with the one that computes an operand of it, where the template has room. */
  private static Match map(Body body, ValueType type, Link last, Absorption absorption) {
    boolean isBound = last.op() instanceof Comparison;
    int sides = isBound ? 1 : last.op() instanceof Binary && !isShift(last.op()) ? 2 : 0;
    for (int side = 0; side < sides; side++) {
      NodeValue value = last.operands().get(side);
      NodeValue other = last.operands().get(1 - side);
      Link first =
          !value.equals(other)
                  && absorption.allows(value, isBound ? 2 : 1)
                  && body.node(value) instanceof Node.Apply apply
              ? link(body, apply, absorption)
              : null;
      if (first != null && first.operands().size() <= 2) {
        boolean isReversed = side == 1 && !(last.op() instanceof Associative);
        return new Match(
            MAPS.of(new VectorMap.Form(type, first.op(), last.op(), isReversed)),
            List.of(first.operands().getFirst(), first.operands().getLast(), other),
            Stream.of(List.of(value), first.absorbed(), last.absorbed())
                .flatMap(List::stream)
                .toList());
      }
    }
    return new Match(
        MAPS.of(new VectorMap.Form(type, last.op(), null, false)),
        last.operands(),
        last.absorbed());
  }

  private static @Nullable Link link(Body body, Node.Apply node, Absorption absorption) {
    if (node.op() == Op.SELECT) {
      return bound(body, node.arguments(), absorption);
    }
    Operator op = operator(node.op(), node.type());
    // The API wraps a shift's count, so that must be known to be within the width.
    boolean fits =
        op != null
            && (!isShift(op)
                || (body.node(node.arguments().getLast()) instanceof Node.Constant count
                    && Long.compareUnsigned(count.bits(), node.type().bits()) < 0));
    return op != null && fits ? new Link(op, node.arguments(), List.of()) : null;
  }

  /** {@code x < limit ? limit : x} and its like. */
  private static @Nullable Link bound(Body body, List<NodeValue> select, Absorption absorption) {
    List<NodeValue> sides = List.of(select.get(2), select.get(1));
    if (!absorption.allows(select.getFirst(), 1)
        || !(body.node(select.getFirst()) instanceof Node.Apply test)
        || (test.op() != Op.LESS && test.op() != Op.LESS_EQUAL)) {
      return null;
    }
    Comparison mirrored = test.op() == Op.LESS ? VectorOperators.GT : VectorOperators.GE;
    Comparison op =
        test.arguments().equals(sides)
            ? comparison(test.op())
            : test.arguments().equals(sides.reversed()) ? mirrored : null;
    return op == null ? null : new Link(op, sides, List.of(select.getFirst()));
  }

  private static @Nullable Operator operator(Op op, ValueType type) {
    return switch (op) {
      case ADD -> VectorOperators.ADD;
      case SUBTRACT -> VectorOperators.SUB;
      case MULTIPLY -> VectorOperators.MUL;
      case MINIMUM -> VectorOperators.MIN;
      case MAXIMUM -> VectorOperators.MAX;
      case AND -> VectorOperators.AND;
      case OR -> VectorOperators.OR;
      case XOR -> VectorOperators.XOR;
      case SHIFT_LEFT -> VectorOperators.LSHL;
      case SHIFT_RIGHT -> VectorOperators.ASHR;
      case SHIFT_RIGHT_UNSIGNED -> VectorOperators.LSHR;
      case NOT -> type == ValueType.BOOL ? null : VectorOperators.NOT;
      case NEGATE -> type.isFloat() ? VectorOperators.NEG : null;
      case ABS -> type == I64 ? null : VectorOperators.ABS;
      case DIVIDE -> type.isFloat() ? VectorOperators.DIV : null;
      case SQRT -> VectorOperators.SQRT;
      case FUSED_MULTIPLY_ADD -> VectorOperators.FMA;
      default -> null;
    };
  }

  private static Comparison comparison(Op op) {
    return switch (op) {
      case EQUAL -> VectorOperators.EQ;
      case NOT_EQUAL -> VectorOperators.NE;
      case LESS -> VectorOperators.LT;
      case LESS_EQUAL -> VectorOperators.LE;
      default -> VectorOperators.ULT;
    };
  }

  static boolean isShift(Operator op) {
    return List.of(VectorOperators.LSHL, VectorOperators.ASHR, VectorOperators.LSHR).contains(op);
  }
}
