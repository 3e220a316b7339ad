package dev.millrace.compiler.diagnose;

import static dev.millrace.hlo.Attributes.None.NONE;
import static java.util.Objects.requireNonNull;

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
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.UnaryOperator;

/**
 * Rewrites a module to tell, in place of its result, which instruction made a NaN or an infinity
 * that reaches the result. Each element carries a {@linkplain BlameMarks mark}, which it loses when
 * it is masked or becomes finite. The module runs wherever the original does.
 *
 * <pre>
 * y = log(x)      =>   y = log(x)
 *                      marks of y = select(y != y, marks of x or else the number of y, clean)
 * </pre>
 */
public final class NonFiniteProbe {
  /** What to follow. */
  public enum Sought {
    /** It also counts when it reaches an integer or a predicate, as through an argmax. */
    NAN,
    /** It also counts when it becomes a NaN. */
    INFINITY
  }

  private final Sought sought;
  private final List<Instruction> watched = new ArrayList<>();

  /** For a loop's body or a branch, its twin from value and marks to result and marks. */
  private final Map<Computation, Computation> twins = new HashMap<>();

  private final HloModule module;

  /** Takes a verified module. */
  public NonFiniteProbe(HloModule original, Sought sought) {
    this.sought = sought;
    HloModule flat = Passes.flatten(original);
    Computation entry = flat.entry();
    Draft draft = new Draft();
    Builder builder = new Builder(draft, entry.root());
    BlameMarks marks = new BlameMarks(builder);
    List<Instruction> arguments = new ArrayList<>();
    for (Instruction parameter : entry.parameters()) {
      Instruction value = draft.add(parameter);
      Instruction own = watch(parameter, value, marks.clean(value.shape()), builder);
      arguments.add(builder.tuple(List.of(value, own)));
    }
    Instruction result = trace(entry, arguments, builder);
    // A constant may have come all the way without being computed with.
    Instruction last =
        watch(entry.root(), builder.element(result, 0), builder.element(result, 1), builder);
    module = flat.withEntry(draft.finish(entry.name(), marks.least(last)));
  }

  /** It takes the original's arguments. */
  public HloModule module() {
    return module;
  }

  /** Reads the result of {@link #module}. */
  public Optional<Instruction> culprit(Literal result) {
    long number = result.asArray().getLong(0);
    return number == BlameMarks.CLEAN ? Optional.empty() : Optional.of(watched.get((int) number));
  }

  /** Copies a computation with its marks. Each argument, and the result, is a pair of the two. */
  private Instruction trace(Computation computation, List<Instruction> arguments, Builder builder) {
    Map<Instruction, Instruction> copies = new HashMap<>();
    Map<Instruction, Instruction> shadows = new HashMap<>();
    UnaryOperator<Instruction> marksOf = it -> requireNonNull(shadows.get(it));
    for (Instruction original : computation.instructions()) {
      List<Instruction> given = original.operands().stream().map(marksOf).toList();
      Instruction pair;
      if (original.attributes() instanceof Attributes.Parameter(int number)) {
        pair = arguments.get(number);
      } else if (original.opcode() == Opcode.WHILE || original.opcode() == Opcode.CONDITIONAL) {
        pair = controlFlow(Rewriter.withOperandsFrom(copies, original), given, builder);
      } else {
        Instruction copy = builder.copy(original, copies);
        Instruction marks =
            new BlameMarks(builder).inherited(Rewriter.withOperandsFrom(copies, original), given);
        pair =
            builder.tuple(
                List.of(copy, computes(original) ? watch(original, copy, marks, builder) : marks));
      }
      copies.put(original, builder.element(pair, 0));
      shadows.put(original, builder.element(pair, 1));
    }
    Instruction root = computation.root();
    return builder.tuple(List.of(copies.getOrDefault(root, root), marksOf.apply(root)));
  }

  /** Constants are not to blame, since masks and reductions start from them on purpose. */
  private static boolean computes(Instruction instruction) {
    return switch (instruction.opcode()) {
      case BROADCAST, COPY, RESHAPE, REVERSE, SLICE, TRANSPOSE -> false;
      case CONVERT -> instruction.operand(0).opcode() != Opcode.CONSTANT;
      default -> instruction.opcode().group() != Opcode.Group.STRUCTURE;
    };
  }

  private Instruction controlFlow(Instruction flow, List<Instruction> marks, Builder builder) {
    Shape shape = withMarks(flow.shape());
    List<Instruction> operands = new ArrayList<>(flow.operands());
    for (int i = flow.opcode() == Opcode.WHILE ? 0 : 1; i < operands.size(); i++) {
      operands.set(i, builder.tuple(List.of(operands.get(i), marks.get(i))));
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
      Shape taken = withMarks(computation.parameters().getFirst().shape());
      twin =
          builder.computation(
              computation.name(), List.of(taken), (b, p) -> trace(computation, p, b));
      twins.put(computation, twin);
    }
    return twin;
  }

  private static Shape withMarks(Shape value) {
    return TupleShape.of(value, BlameMarks.shapeFor(value));
  }

  /** Clears the marks of what has become harmless, and marks what is new with this instruction. */
  private Instruction watch(
      Instruction original, Instruction value, Instruction inherited, Builder builder) {
    if (value.shape() instanceof TupleShape) {
      List<Instruction> marks = new ArrayList<>();
      for (Instruction element : builder.unpack(value)) {
        marks.add(watch(original, element, builder.element(inherited, marks.size()), builder));
      }
      return builder.tuple(marks);
    }
    Instruction clean = new BlameMarks(builder).clean(value.shape());
    if (!(value.shape() instanceof ArrayShape shape) || !shape.type().componentType().isFloat()) {
      return sought == Sought.NAN ? inherited : clean;
    }
    Instruction isNaN = anyPart(value, part -> isNaN(part, builder), builder);
    Instruction isNew =
        sought == Sought.NAN ? isNaN : anyPart(value, part -> isInfinite(part, builder), builder);
    Instruction own =
        builder.select(isNew, builder.filled(clean.arrayShape(), watched.size()), clean);
    watched.add(original);
    Instruction marks =
        builder.select(builder.compare(Direction.EQ, inherited, clean), own, inherited);
    return builder.select(builder.apply(Opcode.OR, isNaN, isNew), marks, clean);
  }

  /** Whether a test holds of the real or the imaginary part, in the shape of the value's marks. */
  private static Instruction anyPart(
      Instruction value, UnaryOperator<Instruction> test, Builder builder) {
    ArrayShape shape = value.arrayShape();
    Shape part = shape.withType(shape.type().componentType());
    Instruction flags =
        shape.type().isFloat()
            ? test.apply(value)
            : builder.apply(
                Opcode.OR,
                test.apply(builder.make(Opcode.REAL, part, List.of(value), NONE)),
                test.apply(builder.make(Opcode.IMAG, part, List.of(value), NONE)));
    return BlameMarks.isDynamic(shape)
        ? builder.reduce(
            Opcode.OR, flags, builder.scalar(ElementType.PRED, 0), Axes.range(shape.rank()))
        : flags;
  }

  private static Instruction isNaN(Instruction real, Builder builder) {
    return builder.compare(Direction.NE, real, real);
  }

  private static Instruction isInfinite(Instruction real, Builder builder) {
    Instruction isNaN = isNaN(real, builder);
    Instruction isFinite = builder.make(Opcode.IS_FINITE, isNaN.shape(), List.of(real), NONE);
    return builder.compare(Direction.EQ, isNaN, isFinite);
  }
}
