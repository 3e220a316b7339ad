package dev.millrace.compiler.dynamic;

import static dev.millrace.hlo.Attributes.None.NONE;
import static java.util.Objects.requireNonNull;

import dev.millrace.compiler.dynamic.StaticModule.Check;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Shape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Follows dynamic sizes through calls and control flow. The marks in the text are only a first
 * guess: a dimension is dynamic wherever a dynamic size can reach it.
 */
final class ModuleRewriter {
  /** A static computation, and the marks with which its result is packed. */
  record Rewritten(Computation computation, Shape result, boolean canFail) {}

  private enum Role {
    /** Takes its static parameters as they are. */
    ENTRY,
    /** Gives a bare predicate, which is false once a check has failed. */
    CONDITION,
    CALLEE
  }

  private record Request(
      Computation computation, Role role, List<Shape> parameters, Shape result) {}

  private final Set<Computation> dynamic = new HashSet<>();
  private final Map<Request, Rewritten> done = new HashMap<>();
  private final List<Check> checks = new ArrayList<>();
  private int failingCalls;

  ModuleRewriter(HloModule module) {
    for (Computation computation : module.computations()) {
      if (computation.instructions().stream().anyMatch(this::usesDynamicSizes)) {
        dynamic.add(computation);
      }
    }
  }

  boolean usesDynamicSizes(Computation computation) {
    return dynamic.contains(computation);
  }

  private boolean usesDynamicSizes(Instruction instruction) {
    return instruction.opcode().group() == Opcode.Group.DYNAMIC_SHAPE
        || Marks.any(instruction.shape())
        || callsDynamic(instruction);
  }

  private boolean callsDynamic(Instruction instruction) {
    return instruction.attributes().computations().stream().anyMatch(dynamic::contains);
  }

  List<Check> checks() {
    return checks;
  }

  Rewritten entry(Computation entry, List<Shape> parameters) {
    return rewrite(entry, Role.ENTRY, parameters, entry.root().shape());
  }

  private Rewritten rewrite(
      Computation computation, Role role, List<Shape> parameters, Shape leastResult) {
    Request request = new Request(computation, role, parameters, leastResult);
    Rewritten rewritten = done.get(request);
    if (rewritten == null) {
      rewritten = rewrite(request);
      done.put(request, rewritten);
    }
    failingCalls += rewritten.canFail() ? 1 : 0;
    return rewritten;
  }

  private Rewritten rewrite(Request request) {
    Computation computation = request.computation();
    int failuresBefore = checks.size() + failingCalls;
    DynamicSite site = new DynamicSite(computation.root(), checks);
    Map<Instruction, Padded> values = new HashMap<>();
    for (Instruction original : computation.instructions()) {
      site.startReplacing(original);
      List<Padded> operands =
          original.operands().stream().map(o -> requireNonNull(values.get(o))).toList();
      Padded value =
          original.attributes() instanceof Attributes.Parameter(int number)
              ? parameter(site, request, number)
              : instruction(site, operands);
      values.put(original, withDeclaredLayout(site, value));
    }
    Padded root = requireNonNull(values.get(computation.root()));
    Shape result = Marks.union(request.result(), root.markedShape());
    boolean canFail = checks.size() + failingCalls > failuresBefore;
    Instruction packed = root.data();
    if (request.role() != Role.CONDITION) {
      packed = Packing.pack(site, root, result);
    } else if (canFail) {
      packed = site.builder().apply(Opcode.AND, packed, site.hasNoFault());
    }
    return new Rewritten(
        site.builder().draft().finish(computation.name(), packed), result, canFail);
  }

  // A bitcast further on reads its operand's layout.
  private static Padded withDeclaredLayout(DynamicSite site, Padded value) {
    Shape declared = Marks.without(site.source().shape());
    return declared.equals(value.data().shape())
        ? value
        : new Padded(
            site.builder().make(Opcode.COPY, declared, List.of(value.data()), NONE), value.sizes());
  }

  private static Padded parameter(DynamicSite site, Request request, int number) {
    Builder b = site.builder();
    Shape marked = request.parameters().get(number);
    return request.role() == Role.ENTRY && !Marks.any(marked)
        ? Padded.whole(b.parameter(number, marked))
        : Packing.unpack(site, b.parameter(number, Packing.shape(marked)), marked);
  }

  private Padded instruction(DynamicSite site, List<Padded> operands) {
    Instruction original = site.source();
    if (!callsDynamic(original) && operands.stream().allMatch(o -> o.sizes().isStatic())) {
      return SizeRules.withStaticOperands(site, operands);
    }
    return switch (original.opcode()) {
      case CALL, FUSION ->
          call(site, original.attributes().computations().getFirst(), operands, original.shape());
      case WHILE -> loop(site, operands.getFirst());
      case CONDITIONAL -> conditional(site, operands);
      default -> {
        if (callsDynamic(original)) {
          throw new HloException(
              Fault.UNSUPPORTED, original, "what it calls cannot have dynamic dimensions");
        }
        yield SizeRules.apply(site, operands);
      }
    };
  }

  private Padded call(
      DynamicSite site, Computation computation, List<Padded> arguments, Shape result) {
    Rewritten callee =
        rewrite(
            computation,
            Role.CALLEE,
            arguments.stream().map(Padded::markedShape).toList(),
            Marks.without(result));
    Instruction call =
        site.builder()
            .make(Opcode.CALL, packed(site, arguments), new Attributes.Call(callee.computation()));
    return Packing.unpack(site, call, callee.result());
  }

  private Padded loop(DynamicSite site, Padded initial) {
    Attributes.While loop = site.source().attributes(Attributes.While.class);
    Shape state = Marks.union(site.source().shape(), initial.markedShape());
    Rewritten body = rewrite(loop.body(), Role.CALLEE, List.of(state), state);
    while (!body.result().equals(state)) {
      state = body.result();
      body = rewrite(loop.body(), Role.CALLEE, List.of(state), state);
    }
    Rewritten condition =
        rewrite(loop.condition(), Role.CONDITION, List.of(state), loop.condition().root().shape());
    if (condition.canFail() && loop.condition().hasEffect()) {
      throw new HloException(
          Fault.UNSUPPORTED,
          site.source(),
          "a condition with effects cannot set or combine dynamic sizes");
    }
    Instruction result =
        site.builder()
            .make(
                Opcode.WHILE,
                List.of(Packing.pack(site, initial, state)),
                new Attributes.While(condition.computation(), body.computation()));
    Padded last = Packing.unpack(site, result, state);
    if (condition.canFail()) {
      // A predicate has no room for a fault, so the condition runs once more to give it.
      call(site, loop.condition(), List.of(last), loop.condition().root().shape());
    }
    return last;
  }

  private Padded conditional(DynamicSite site, List<Padded> operands) {
    List<Padded> arguments = operands.subList(1, operands.size());
    Shape result = site.source().shape();
    for (Rewritten branch : branches(site, arguments, result)) {
      result = Marks.union(result, branch.result());
    }
    List<Computation> branches =
        branches(site, arguments, result).stream().map(Rewritten::computation).toList();
    List<Instruction> inputs = new ArrayList<>(packed(site, arguments));
    inputs.addFirst(operands.getFirst().data());
    return Packing.unpack(
        site,
        site.builder().make(Opcode.CONDITIONAL, inputs, new Attributes.Conditional(branches)),
        result);
  }

  private List<Rewritten> branches(DynamicSite site, List<Padded> arguments, Shape leastResult) {
    List<Rewritten> branches = new ArrayList<>();
    for (Computation branch : site.source().attributes().computations()) {
      List<Shape> parameter = List.of(arguments.get(branches.size()).markedShape());
      branches.add(rewrite(branch, Role.CALLEE, parameter, leastResult));
    }
    return branches;
  }

  private static List<Instruction> packed(DynamicSite site, List<Padded> values) {
    return values.stream().map(value -> Packing.pack(site, value, value.markedShape())).toList();
  }
}
