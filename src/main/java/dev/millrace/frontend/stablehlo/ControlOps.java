package dev.millrace.frontend.stablehlo;

import static dev.millrace.frontend.stablehlo.Checks.require;
import static dev.millrace.hlo.Attributes.None.NONE;

import dev.millrace.frontend.mlir.MlirRegion;
import dev.millrace.frontend.mlir.SsaValue;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.BiFunction;
import java.util.function.UnaryOperator;

/** Calls, loops, branches, tuples and tokens. */
final class ControlOps {
  private ControlOps() {}

  static void define(OpTable table) {
    table.many("func.call", op -> op.call(op.fields().text("callee")));
    table.many("composite", ControlOps::composite);
    table.many("while", ControlOps::loop);
    table.many("if", op -> branch(op, op.regions(2), ElementType.PRED));
    table.many("case", op -> branch(op, op.operation().regions(), ElementType.S32));
    table.one("tuple", op -> op.b().tuple(op.operands()));
    table.one("get_tuple_element", ControlOps::element);
    table.one("after_all", op -> op.b().make(Opcode.AFTER_ALL, op.operands(), NONE));
    table.one("create_token", op -> op.b().make(Opcode.AFTER_ALL, op.operands(0), NONE));
    table.many("optimization_barrier", ControlOps::barrier);
    // The specification lets the work be done at once.
    table.one(
        "async_start", op -> op.b().tuple(inPlace(op, op.regions(1).getFirst(), op.operands())));
    table.many("async_done", op -> op.b().unpack(op.operands(1).getFirst()));
  }

  private static List<Instruction> composite(OpSite op) {
    String name = op.fields().text("name");
    return ChloOps.hasOpcode(name)
        ? op.with(op.operands(), op.fields().dictionary("composite_attributes")).convertAs(name)
        : op.call(op.fields().text("decomposition"));
  }

  private static Instruction element(OpSite op) {
    int index = op.fields().dimension("index");
    require(index >= 0, "its index cannot be negative");
    return op.b().element(op.operands(1).getFirst(), index);
  }

  private static List<Instruction> barrier(OpSite op) {
    Instruction all = Importer.oneOrTuple(op.b(), op.operands());
    return op.results(op.b().make(Opcode.OPT_BARRIER, List.of(all), NONE));
  }

  /** Converts a region where its operation stands. */
  static List<Instruction> inPlace(OpSite op, MlirRegion region, List<Instruction> arguments) {
    List<Instruction> taken = region.arguments().isEmpty() ? List.of() : arguments;
    return op.importer().inline(region, op.b(), op.values(), taken);
  }

  private static List<Instruction> loop(OpSite op) {
    MlirRegion condition = op.regions(2).getFirst();
    MlirRegion body = op.regions(2).getLast();
    int count = op.operands().size();
    Captures captures = Captures.of(op, op.regions(2));
    Map<Integer, ArrayLiteral> invariants = knownInvariants(op, body);
    BiFunction<MlirRegion, Builder, UnaryOperator<List<Instruction>>> run =
        (region, inner) ->
            state -> {
              List<Instruction> arguments = new ArrayList<>(state.subList(0, count));
              invariants.forEach((i, value) -> arguments.set(i, inner.constant(value)));
              return captures.inline(region, inner, arguments, state.subList(count, state.size()));
            };
    List<Instruction> last =
        op.b()
            .loop(
                Axes.join(op.operands(), captures.passed()),
                (inner, state) ->
                    Importer.oneOrTuple(inner, run.apply(condition, inner).apply(state)),
                (inner, state) -> {
                  List<Instruction> next = new ArrayList<>(run.apply(body, inner).apply(state));
                  invariants.keySet().forEach(i -> next.set(i, state.get(i)));
                  return Axes.join(next, state.subList(count, state.size()));
                });
    return Axes.range(count).stream()
        .map(i -> invariants.containsKey(i) ? op.operands().get(i) : last.get(i))
        .toList();
  }

  /** A size may reach a loop's body as a variable that never changes. */
  private static Map<Integer, ArrayLiteral> knownInvariants(OpSite op, MlirRegion body) {
    List<SsaValue> next = Importer.returned(body);
    require(
        next.size() == op.operands().size() && body.arguments().size() == next.size(),
        "its body must take and return a value for each operand");
    Map<Integer, ArrayLiteral> known = new TreeMap<>();
    for (int i : Axes.range(next.size())) {
      if (next.get(i).equals(body.arguments().get(i))) {
        op.importer().valueOf(op.operands().get(i)).ifPresent(value -> known.put(i, value));
      }
    }
    return known;
  }

  /** With a known selector only one branch is converted: the others may be for other platforms. */
  private static List<Instruction> branch(
      OpSite op, List<MlirRegion> regions, ElementType chooser) {
    Builder b = op.b();
    Instruction selector = op.onlyArray();
    require(
        selector.shape().matches(ArrayShape.of(chooser)) && !regions.isEmpty(),
        "it takes one " + chooser + "[] and at least one branch");
    Optional<List<Long>> known = op.known(selector);
    if (known.isPresent()) {
      long index =
          chooser == ElementType.PRED ? 1 - known.get().getFirst() : known.get().getFirst();
      MlirRegion taken =
          index < 0 || index >= regions.size() ? regions.getLast() : regions.get((int) index);
      return inPlace(op, taken, List.of());
    }
    List<Instruction> operands = new ArrayList<>(List.of(selector));
    List<Computation> branches = new ArrayList<>();
    for (MlirRegion region : regions) {
      Captures captures = Captures.of(op, List.of(region));
      operands.add(b.tuple(captures.passed()));
      branches.add(
          b.computation(
              b.name() + ".branch" + branches.size(),
              List.of(operands.getLast().shape()),
              (inner, all) ->
                  Importer.oneOrTuple(
                      inner,
                      captures.inline(region, inner, List.of(), inner.unpack(all.getFirst())))));
    }
    return op.results(
        b.make(Opcode.CONDITIONAL, operands, new Attributes.Conditional(List.copyOf(branches))));
  }
}
