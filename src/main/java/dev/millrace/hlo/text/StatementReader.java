package dev.millrace.hlo.text;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Callback;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Origin;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Draft;
import dev.millrace.hlo.expand.Desugaring;
import dev.millrace.hlo.expand.Written;
import dev.millrace.hlo.text.Syntax.Statement;
import dev.millrace.hlo.verify.ShapeInference;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Turns one statement, whose names are resolved, into the instruction or several that it means. */
final class StatementReader {
  private static final Map<String, Opcode> OLDER_SPELLINGS =
      Map.of(
          "cross-replica-sum",
          Opcode.ALL_REDUCE,
          "generate-token",
          Opcode.AFTER_ALL,
          "optimization-barrier",
          Opcode.OPT_BARRIER,
          "top-k",
          Opcode.TOPK,
          "tuple-select",
          Opcode.SELECT);

  /** Tuples of tuples could double in size with each line, so those that are inferred count. */
  private static final int MAX_INFERRED_NESTED_SHAPES = 1 << 20;

  private final Lexer lexer;
  private final ParseOptions.Limit tupleDepth;
  private final UnsupportedFeatures unsupported;
  private final Map<String, Computation> computations;
  private final ShardingText shardings;
  private final StackFrames frames;
  private final ReplicaGroupParser groups;
  // Like its shapes, a module repeats a few of these very often.
  private final Map<Attributes, Attributes> knownAttributes = new HashMap<>();

  private int inferredNestedShapes;

  /** A statement, or the part of an asynchronous one that does the work. */
  private record Form(
      Statement statement,
      String spelling,
      @Nullable Shape shape,
      List<Instruction> operands,
      AttributeList list) {}

  /**
   * @param computations holds whatever a statement calls by the time that it is read
   */
  StatementReader(
      Lexer lexer,
      ParseOptions options,
      UnsupportedFeatures unsupported,
      Map<String, Computation> computations,
      Syntax.Program program) {
    this.lexer = lexer;
    this.tupleDepth = options.tupleDepth();
    this.unsupported = unsupported;
    this.computations = computations;
    this.shardings = new ShardingText(program.meshes());
    this.frames = program.frames();
    this.groups = new ReplicaGroupParser(lexer);
  }

  /** Adds to a computation's instructions, and gives the one that has the statement's value. */
  Instruction read(Statement statement, List<Instruction> operands, Draft into) {
    AttributeList list = new AttributeList(lexer, statement, computations, unsupported);
    try {
      return read(new Form(statement, statement.opcode(), statement.shape(), operands, list), into);
    } catch (HloException placed) {
      throw placed;
    } catch (MillraceException e) {
      // A shape within an expansion may be past the limits, though the written ones are not.
      throw lexer.error(e.fault(), statement.offset(), String.valueOf(e.getMessage()));
    }
  }

  private Instruction read(Form form, Draft into) {
    AttributeParser parser =
        new AttributeParser(form.operands(), form.list(), lexer, groups, shardings);
    Optional<Function<Written, Instruction>> expander = parser.expanded(form.spelling());
    if (expander.isPresent()) {
      return new Written(builder(form, into), form.spelling(), declared(form), form.operands())
          .expand(expander.get());
    }
    Optional<Opcode> opcode = opcode(form.spelling());
    if (opcode.isEmpty()) {
      return asynchronousOrUnknown(form, into);
    }
    Attributes inline = form.statement().inline();
    Attributes attributes = inline == Attributes.None.NONE ? parser.parse(opcode.get()) : inline;
    if (attributes instanceof Attributes.CustomCall custom) {
      Desugaring.Call call = new Desugaring.Call(traced(custom, form), parser.libraryConvolution());
      return Desugaring.customCall(builder(form, into), declared(form), form.operands(), call);
    }
    return add(form, opcode.get(), attributes, into);
  }

  private Attributes.CustomCall traced(Attributes.CustomCall call, Form form) {
    return Callback.isTarget(call.target())
        ? new Attributes.CustomCall(
            call.target(), Callback.tracedAt(frames.of(form.list().annotations())), call.called())
        : call;
  }

  private Instruction asynchronousOrUnknown(Form form, Draft into) {
    Optional<String> started = wrapped(form.spelling(), "-start");
    if (started.isPresent()) {
      return add(
          form, Opcode.ASYNC_START, new Attributes.Call(asyncBody(form, started.get())), into);
    }
    if (wrapped(form.spelling(), "-update").isPresent()) {
      return add(form, Opcode.ASYNC_UPDATE, Attributes.None.NONE, into);
    }
    if (wrapped(form.spelling(), "-done").isPresent()) {
      return add(form, Opcode.ASYNC_DONE, Attributes.None.NONE, into);
    }
    Statement statement = form.statement();
    unsupported.add(statement.opcodeOffset(), "opcode " + Lexer.quote(form.spelling()));
    // Stands in until the rest of the module has been searched for more.
    Shape shape = form.shape() != null ? form.shape() : TokenShape.INSTANCE;
    return new Builder(into, statement.name(), Origin.NONE)
        .make(Opcode.DOMAIN, shape, form.operands(), Attributes.None.NONE);
  }

  private Instruction add(Form form, Opcode opcode, Attributes attributes, Draft into) {
    Builder builder = builder(form, into);
    List<Instruction> operands = Desugaring.withScalarStarts(builder, opcode, form.operands());
    Shape shape = form.shape();
    if (shape == null) {
      Attributes plain = Desugaring.withBareReducer(builder, attributes);
      shape = inferred(opcode, operands, plain, form.list());
      shape = plain.equals(attributes) || opcode != Opcode.REDUCE ? shape : TupleShape.of(shape);
    }
    Attributes shared = knownAttributes.computeIfAbsent(attributes, first -> first);
    return Desugaring.make(builder, opcode, shape, operands, shared);
  }

  private static Shape declared(Form form) {
    if (form.shape() == null) {
      throw form.list().invalid("its shape must be written");
    }
    return form.shape();
  }

  /** Called once the opcode has taken its attributes, since the rest become annotations. */
  private Builder builder(Form form, Draft into) {
    Origin origin =
        lexer.origin(form.statement().offset(), frames.resolve(form.list().annotations()));
    return new Builder(into, form.statement().name(), origin);
  }

  /** The computation that {@code foo-start} stands for: one {@code foo} of its parameters. */
  private Computation asyncBody(Form start, String spelling) {
    Statement statement = start.statement();
    if (!(start.shape() instanceof TupleShape(List<Shape> parts)) || parts.size() < 2) {
      throw lexer.error(
          Fault.HLO_INVALID,
          statement.offset(),
          "expected the shape ((operands), result, context)");
    }
    Origin origin = lexer.origin(statement.offset(), List.of());
    Draft body = new Draft();
    List<Instruction> parameters = new ArrayList<>();
    for (Instruction operand : start.operands()) {
      Builder builder = new Builder(body, operand.name(), origin);
      parameters.add(builder.parameter(parameters.size(), operand.shape()));
    }
    Instruction root =
        read(new Form(statement, spelling, parts.get(1), parameters, start.list()), body);
    return body.finishWhole(statement.name() + ".body", root);
  }

  private void countNested(Shape shape, int depth, AttributeList list) {
    if (!(shape instanceof TupleShape(List<Shape> elements))) {
      return;
    }
    inferredNestedShapes += 1 + elements.size();
    if (depth >= tupleDepth.maximum() || inferredNestedShapes > MAX_INFERRED_NESTED_SHAPES) {
      throw list.invalid("the shape of so large a nested tuple must be written");
    }
    elements.forEach(element -> countNested(element, depth + 1, list));
  }

  private Shape inferred(
      Opcode opcode, List<Instruction> operands, Attributes attributes, AttributeList list) {
    if (opcode == Opcode.TUPLE) {
      operands.forEach(operand -> countNested(operand.shape(), 1, list));
    }
    Shape shape;
    try {
      shape = ShapeInference.infer(opcode, operands, attributes);
    } catch (MillraceException e) {
      throw list.invalid(String.valueOf(e.getMessage()));
    }
    if (shape instanceof ArrayShape array && array.rank() > ShapeParser.MAX_RANK) {
      throw list.invalid("its shape has more than " + ShapeParser.MAX_RANK + " dimensions");
    }
    return shape;
  }

  private static Optional<Opcode> opcode(String spelling) {
    return Opcode.named(spelling).or(() -> Optional.ofNullable(OLDER_SPELLINGS.get(spelling)));
  }

  /** The spelling of what an asynchronous opcode wraps. */
  private static Optional<String> wrapped(String spelling, String suffix) {
    return Optional.of(spelling)
        .filter(whole -> whole.endsWith(suffix))
        .map(whole -> whole.substring(0, whole.length() - suffix.length()))
        .filter(inner -> opcode(inner).isPresent() || Desugaring.OPCODES.contains(inner))
        .filter(inner -> !inner.equals("parameter") && !inner.equals("constant"));
  }
}
