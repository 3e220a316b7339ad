package dev.millrace.compiler.diagnose;

import static dev.millrace.hlo.Attributes.None.NONE;

import dev.millrace.compiler.pass.Passes;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Draft;
import dev.millrace.hlo.rewrite.Rewriter;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * Rewrites a module to tell, in place of its result, which instruction was the first to give a NaN
 * and which an infinity. It runs wherever the module does, at the device's speed. Constants do not
 * count, since masks and reductions start from them on purpose.
 *
 * <pre>
 * y = log(x)      =>   y = log(x)
 *                      nan = select(nan is unset and any(y != y), number of y, nan)
 * </pre>
 */
public final class NonFiniteProbe {
  private static final long UNSET = -1;
  private static final ArrayShape MARK = ArrayShape.of(ElementType.S32);
  private static final ArrayShape FLAG = ArrayShape.of(ElementType.PRED);

  /** The numbers of the first instructions to give a NaN and an infinity. */
  private record Marks(Instruction nan, Instruction infinity) {
    static Marks of(Instruction pair, Builder builder) {
      return new Marks(builder.element(pair, 0), builder.element(pair, 1));
    }

    Instruction pair(Builder builder) {
      return builder.tuple(List.of(nan, infinity));
    }
  }

  private final List<Instruction> watched = new ArrayList<>();

  /** For a loop's body or a branch, its twin from value and marks to result and marks. */
  private final Map<Computation, Computation> twins = new HashMap<>();

  private final HloModule module;

  /** Takes a verified module. */
  public NonFiniteProbe(HloModule original) {
    HloModule flat = Passes.flatten(original);
    Computation entry = flat.entry();
    Draft draft = new Draft();
    Builder builder = new Builder(draft, entry.root());
    Marks marks = new Marks(builder.filled(MARK, UNSET), builder.filled(MARK, UNSET));
    List<Instruction> arguments = entry.parameters().stream().map(draft::add).toList();
    for (Instruction argument : arguments) {
      marks = watch(argument, argument, marks, builder);
    }
    Instruction result = builder.element(trace(entry, arguments, marks, builder), 1);
    module = flat.withEntry(draft.finish(entry.name(), result));
  }

  /** It takes the original's arguments. */
  public HloModule module() {
    return module;
  }

  /** Reads the result of {@link #module}. */
  public Optional<Instruction> firstNaN(Literal result) {
    return marked(result, 0);
  }

  /** Reads the result of {@link #module}. */
  public Optional<Instruction> firstInfinity(Literal result) {
    return marked(result, 1);
  }

  private Optional<Instruction> marked(Literal result, int leaf) {
    long number = result.leaves().get(leaf).getLong(0);
    return number == UNSET ? Optional.empty() : Optional.of(watched.get((int) number));
  }

  /** Copies a computation with a check after each instruction; gives its result and the marks. */
  private Instruction trace(
      Computation computation, List<Instruction> arguments, Marks before, Builder builder) {
    Map<Instruction, Instruction> copies = new HashMap<>();
    Set<Instruction> constant = new HashSet<>();
    Marks marks = before;
    for (Instruction original : computation.instructions()) {
      if (original.attributes() instanceof Attributes.Parameter(int number)) {
        copies.put(original, arguments.get(number));
      } else if (original.opcode() == Opcode.WHILE || original.opcode() == Opcode.CONDITIONAL) {
        Instruction traced =
            controlFlow(Rewriter.withOperandsFrom(copies, original), marks, builder);
        copies.put(original, builder.element(traced, 0));
        marks = Marks.of(builder.element(traced, 1), builder);
      } else {
        Instruction copy = builder.copy(original, copies);
        copies.put(original, copy);
        if (isConstant(original, constant)) {
          constant.add(original);
        } else if (computes(original)) {
          marks = watch(original, copy, marks, builder);
        }
      }
    }
    Instruction root = computation.root();
    return builder.tuple(List.of(copies.getOrDefault(root, root), marks.pair(builder)));
  }

  private static boolean isConstant(Instruction instruction, Set<Instruction> constant) {
    Opcode opcode = instruction.opcode();
    return opcode == Opcode.CONSTANT
        || ((opcode.group() == Opcode.Group.MOVEMENT || opcode == Opcode.CONVERT)
            && constant.containsAll(instruction.operands()));
  }

  private static boolean computes(Instruction instruction) {
    return switch (instruction.opcode()) {
      case BROADCAST, COPY, RESHAPE, REVERSE, SLICE, TRANSPOSE -> false;
      default -> instruction.opcode().group() != Opcode.Group.STRUCTURE;
    };
  }

  private Instruction controlFlow(Instruction flow, Marks marks, Builder builder) {
    Instruction pair = marks.pair(builder);
    Shape shape = TupleShape.of(flow.shape(), pair.shape());
    List<Instruction> operands = new ArrayList<>(flow.operands());
    for (int i = flow.opcode() == Opcode.WHILE ? 0 : 1; i < operands.size(); i++) {
      operands.set(i, builder.tuple(List.of(operands.get(i), pair)));
    }
    Attributes attributes;
    if (flow.attributes() instanceof Attributes.While(var condition, var body)) {
      attributes =
          new Attributes.While(
              builder.computation(
                  condition.name(),
                  List.of(shape),
                  (b, p) -> b.inline(condition, List.of(b.element(p.getFirst(), 0)))),
              twin(body, builder));
    } else {
      attributes = flow.attributes().mapComputations(branch -> twin(branch, builder));
    }
    return builder.make(flow.opcode(), shape, operands, attributes);
  }

  // Recurses over the nesting of control flow, which the parser bounds.
  private Computation twin(Computation computation, Builder builder) {
    Computation twin = twins.get(computation);
    if (twin == null) {
      Shape taken = computation.parameters().getFirst().shape();
      twin =
          builder.computation(
              computation.name(),
              List.of(TupleShape.of(taken, TupleShape.of(MARK, MARK))),
              (b, p) ->
                  trace(
                      computation,
                      List.of(b.element(p.getFirst(), 0)),
                      Marks.of(b.element(p.getFirst(), 1), b),
                      b));
      twins.put(computation, twin);
    }
    return twin;
  }

  private Marks watch(Instruction original, Instruction value, Marks before, Builder builder) {
    Marks marks = before;
    for (Instruction real : realArrays(value, builder)) {
      Instruction isNaN = builder.compare(Direction.NE, real, real);
      Instruction isFinite = builder.make(Opcode.IS_FINITE, isNaN.shape(), List.of(real), NONE);
      Instruction isInfinite = builder.compare(Direction.EQ, isNaN, isFinite);
      marks = new Marks(mark(marks.nan, isNaN, builder), mark(marks.infinity, isInfinite, builder));
    }
    watched.add(original);
    return marks;
  }

  private static List<Instruction> realArrays(Instruction value, Builder builder) {
    if (value.shape() instanceof TupleShape) {
      return builder.unpack(value).stream().flatMap(e -> realArrays(e, builder).stream()).toList();
    }
    if (!(value.shape() instanceof ArrayShape shape) || !shape.type().componentType().isFloat()) {
      return List.of();
    }
    Shape part = shape.withType(shape.type().componentType());
    return shape.type().isFloat()
        ? List.of(value)
        : List.of(
            builder.make(Opcode.REAL, part, List.of(value), NONE),
            builder.make(Opcode.IMAG, part, List.of(value), NONE));
  }

  private Instruction mark(Instruction mark, Instruction flags, Builder builder) {
    Computation or =
        builder.computation(
            "or", List.of(FLAG, FLAG), (b, p) -> b.apply(Opcode.OR, p.get(0), p.get(1)));
    List<Integer> all = Axes.range(flags.arrayShape().rank());
    Instruction any =
        builder.reduce(List.of(flags), List.of(builder.zeros(FLAG)), all, or).getFirst();
    Instruction isFirst =
        builder.apply(Opcode.AND, builder.compare(Direction.EQ, mark, UNSET), any);
    return builder.select(isFirst, builder.filled(MARK, watched.size()), mark);
  }
}
