package dev.millrace.frontend.stablehlo;

import static dev.millrace.frontend.stablehlo.Checks.require;
import static dev.millrace.hlo.build.Builder.sizesOf;
import static java.util.Collections.nCopies;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.Type;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.CallOptions;
import dev.millrace.hlo.Callback;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.hlo.expand.Desugaring;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.regex.Pattern;

/**
 * Custom calls. Besides HLO's own there are those that stand for operations which StableHLO lacks,
 * and which only live until sizes are known.
 */
final class CustomCallOps {
  private static final Pattern PLACEHOLDER = Pattern.compile("\\{(\\d{1,4})\\}");
  private static final int LONGEST_MESSAGE = 10_000;

  private static final Map<String, Function<OpSite, List<Instruction>>> OWN =
      Map.of(
          "shape_assertion",
          CustomCallOps::assertion,
          "stablehlo.dynamic_approx_top_k",
          CustomCallOps::approximateTopK,
          "stablehlo.dynamic_reduce_window",
          CustomCallOps::reduceWindow,
          "stablehlo.dynamic_rng_bit_generator",
          op ->
              EffectOps.randomBits(
                  op, op.arrays(2).getFirst(), op.shapeFrom(op.operands().getLast(), 1)),
          "stablehlo.dynamic_top_k",
          op ->
              ChloOps.topK(
                  op, op.arrays(2).getFirst(), op.sizes(op.operands().getLast(), 1).getFirst()),
          "stablehlo.shape_refinement_operand_wrapper",
          op -> op.arrays(2).subList(0, 1));

  private CustomCallOps() {}

  static void define(OpTable table) {
    table.many("custom_call", CustomCallOps::convert);
  }

  static boolean knows(String target) {
    return OWN.containsKey(target) || Desugaring.knows(target) || ChloOps.hasOpcode(target);
  }

  private static List<Instruction> convert(OpSite op) {
    String target = op.fields().text("call_target_name");
    if (!knows(target)) {
      throw op.refusal("@" + target);
    }
    if (ChloOps.hasOpcode(target)) {
      return op.with(op.operands(), op.fields().dictionary("mhlo.attributes")).convertAs(target);
    }
    return OWN.getOrDefault(target, _ -> call(op, target)).apply(op);
  }

  private static List<Instruction> call(OpSite op, String target) {
    Optional<CustomCallTarget> known = CustomCallTarget.named(target);
    if (known.equals(Optional.of(CustomCallTarget.IDENTITY))) {
      op.importer().meshes().noteSharding(op);
      return withoutSizes(op);
    }
    if (known.filter(CustomCallTarget::bordersShards).isPresent()) {
      return ShardyOps.border(op, known.get(), withoutSizes(op));
    }
    return call(op, target, withoutSizes(op), resultShapes(op));
  }

  private static List<Instruction> call(
      OpSite op, String target, List<Instruction> operands, List<Shape> results) {
    List<Computation> called = called(op);
    Shape shape = results.size() == 1 ? results.getFirst() : new TupleShape(results);
    CallOptions options =
        Callback.isTarget(target) ? Callback.tracedAt(op.importer().frames()) : options(op);
    Attributes call = new Attributes.CustomCall(target, options, called);
    return op.results(Desugaring.make(op.b(), Opcode.CUSTOM_CALL, shape, operands, call));
  }

  private static List<Computation> called(OpSite op) {
    return op.fields().texts("called_computations").stream()
        .map(name -> op.computation(op.importer().symbols().function(name)))
        .toList();
  }

  private static List<Instruction> withoutSizes(OpSite op) {
    List<Long> sizes = op.fields().longs("indices_of_shape_operands");
    Set<Long> skipped = Set.copyOf(sizes);
    return Axes.range(op.operands().size()).stream()
        .filter(i -> !skipped.contains((long) i))
        .map(op.operands()::get)
        .toList();
  }

  /** A call with dynamic results takes the sizes of each as a further operand. */
  private static List<Shape> resultShapes(OpSite op) {
    Deque<Long> sizes = new ArrayDeque<>(op.fields().longs("indices_of_shape_operands"));
    return op.resultTypes().stream().map(type -> shape(op, type, sizes)).toList();
  }

  private static Shape shape(OpSite op, Type type, Deque<Long> sizes) {
    if (type instanceof Type.Tuple tuple) {
      return new TupleShape(tuple.elements().stream().map(it -> shape(op, it, sizes)).toList());
    }
    Long index = sizes.poll();
    if (index == null || !(type instanceof Type.Tensor tensor) || tensor.isStatic()) {
      return TypeShapes.shapeOf(type);
    }
    require(
        index >= 0 && index < op.operands().size(), "indices_of_shape_operands must name operands");
    Instruction operand = op.operands().get(index.intValue());
    return ArrayShape.of(tensor.element(), op.sizes(operand, tensor.dimensions().size()));
  }

  private static CallOptions options(OpSite op) {
    OpFields fields = op.fields();
    String text = fields.text("backend_config", "");
    op.importer().effort().spend(text.length());
    if (!text.isEmpty()) {
      return CallOptions.parse(text);
    }
    Map<String, Object> values = new HashMap<>();
    for (String key : List.of("backend_config", "mhlo.backend_config")) {
      for (Map.Entry<String, Attribute> option : fields.dictionary(key).entries().entrySet()) {
        op.importer().effort().spend(option.getKey().length());
        switch (option.getValue()) {
          case Attribute.Int number -> values.put(option.getKey(), number.value());
          case Attribute.Bool(boolean flag) -> values.put(option.getKey(), flag);
          // No target that runs here has an option of another kind.
          default -> {}
        }
      }
    }
    return CallOptions.of(values);
  }

  /** The export wrote the message for whoever calls it with the wrong sizes, so it stands alone. */
  private static List<Instruction> assertion(OpSite op) {
    List<Instruction> operands = op.arrays();
    if (op.sizes(operands.getFirst(), 1).getFirst() != 0) {
      return List.of();
    }
    String template = op.fields().text("error_message");
    String message =
        PLACEHOLDER
            .matcher(template.substring(0, Math.min(template.length(), LONGEST_MESSAGE)))
            .replaceAll(
                it -> {
                  int index = 1 + Integer.parseInt(it.group(1));
                  return index < operands.size()
                      ? op.sizes(operands.get(index), 1).getFirst().toString()
                      : "?";
                });
    throw new HloException(Fault.INVALID_ARGUMENT, message, 0, 0);
  }

  private static List<Instruction> reduceWindow(OpSite op) {
    List<Instruction> operands = op.arrays();
    int first = operands.size() - 5;
    List<Computation> called = called(op);
    require(
        first > 0 && called.size() == 1, "it takes arrays, initial values, a window and a reducer");
    int rank = sizesOf(operands.getFirst()).size();
    List<WindowDimension> window =
        ReductionOps.window(
            op.sizes(operands.get(first), rank),
            op.sizes(operands.get(first + 1), rank),
            op.sizes(operands.get(first + 4), 2 * rank),
            op.sizes(operands.get(first + 2), rank),
            op.sizes(operands.get(first + 3), rank),
            nCopies(rank, 0L));
    return ReductionOps.reduceWindow(op, operands.subList(0, first), window, called.getFirst());
  }

  /** The last operand is k, which the results' shapes repeat. */
  private static List<Instruction> approximateTopK(OpSite op) {
    List<Instruction> operands = withoutSizes(op);
    require(!operands.isEmpty(), "its last operand must be k");
    return call(op, "ApproxTopK", operands.subList(0, operands.size() - 1), resultShapes(op));
  }
}
