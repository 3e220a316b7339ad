package dev.millrace.compiler.batch;

import dev.millrace.compiler.batch.Vectorizer.MappedFunction;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * A conditional over rows. If callers may choose differently, each branch that any of them takes
 * runs for all, and each row keeps the result of its own.
 */
final class BatchedConditional {
  private final Vectorizer vectorizer;
  private final BatchValue.Array selector;
  private final List<List<BatchValue.Array>> arguments = new ArrayList<>();
  private final List<MappedFunction> branches = new ArrayList<>();

  BatchedConditional(Vectorizer vectorizer, Instruction original, List<BatchValue> operands) {
    this.vectorizer = vectorizer;
    selector = operands.getFirst().leaves().getFirst();
    for (Computation branch : original.attributes().computations()) {
      arguments.add(operands.get(1 + branches.size()).leaves());
      branches.add(vectorizer.function(branch, BatchValue.mapping(arguments.getLast())));
      if (selector.mapped() && branch.uses(Opcode.WHILE::equals)) {
        vectorizer.noteThatTimeVaries();
      }
    }
  }

  double sharedBytes() {
    return branches.stream().mapToDouble(MappedFunction::sharedBytes).max().orElse(0);
  }

  List<BatchValue.Array> build(Instruction active, Builder builder) {
    List<Integer> all = Axes.range(branches.getFirst().mapping().size());
    List<Integer> computed = all.stream().filter(i -> handedBack(i).isEmpty()).toList();
    Iterator<BatchValue.Array> results =
        (selector.mapped()
                ? diverging(computed, active, builder)
                : uniform(computed, active, builder))
            .iterator();
    return all.stream().map(i -> handedBack(i).orElseGet(results::next)).toList();
  }

  /** What all branches give unchanged. If that is a weight, it stays shared. */
  private Optional<BatchValue.Array> handedBack(int result) {
    Set<BatchValue.Array> given = new HashSet<>();
    for (int b = 0; b < branches.size(); b++) {
      int source = branches.get(b).source(result);
      if (source < 0) {
        return Optional.empty();
      }
      given.add(arguments.get(b).get(source));
    }
    return given.size() == 1 ? given.stream().findAny() : Optional.empty();
  }

  private List<BatchValue.Array> uniform(
      List<Integer> computed, Instruction active, Builder builder) {
    List<Boolean> mapping =
        computed.stream()
            .map(i -> branches.stream().anyMatch(branch -> branch.mapping().get(i)))
            .toList();
    List<Instruction> operands = new ArrayList<>(List.of(selector.instruction()));
    List<Computation> callees = new ArrayList<>();
    for (int b = 0; b < branches.size(); b++) {
      operands.add(argument(b, active, builder));
      callees.add(callee(b, computed, mapping, builder));
    }
    return BatchValue.arrays(conditional(operands, callees, builder), mapping);
  }

  private List<BatchValue.Array> diverging(
      List<Integer> computed, Instruction active, Builder builder) {
    List<Boolean> mapping = Collections.nCopies(computed.size(), true);
    Instruction chosen = builder.branchNumber(selector.instruction(), branches.size());
    List<Instruction> results = new ArrayList<>();
    for (int b = 0; b < branches.size(); b++) {
      Instruction takes =
          builder.apply(Opcode.AND, active, builder.compare(Direction.EQ, chosen, b));
      Computation run = callee(b, computed, mapping, builder);
      Instruction nothing = builder.tuple(List.of());
      Computation skip =
          builder.computation(
              "skip", List.of(nothing.shape()), (inner, _) -> inner.zeros(run.root().shape()));
      List<Instruction> ran =
          conditional(
              List.of(RowMasks.any(takes, builder), argument(b, takes, builder), nothing),
              List.of(run, skip),
              builder);
      for (int i = 0; i < ran.size(); i++) {
        if (b == 0) {
          results.add(ran.get(i));
        } else {
          results.set(i, RowMasks.select(takes, ran.get(i), results.get(i), builder));
        }
      }
    }
    return BatchValue.arrays(results, mapping);
  }

  private Instruction argument(int branch, Instruction active, Builder builder) {
    return builder.tuple(
        Axes.join(BatchValue.instructions(arguments.get(branch)), List.of(active)));
  }

  /** A branch that gives only the computed results, mapped as asked. */
  private Computation callee(
      int branch, List<Integer> computed, List<Boolean> mapping, Builder builder) {
    MappedFunction function = branches.get(branch);
    return builder.computation(
        function.computation().name(),
        Builder.shapesOf(function.computation().parameters()),
        (inner, parameters) -> {
          List<Instruction> given = inner.unpack(parameters.getFirst());
          List<BatchValue.Array> results =
              function.inline(given.subList(0, given.size() - 1), given.getLast(), inner);
          return inner.tuple(
              BatchValue.conform(Axes.pick(results, computed), mapping, vectorizer.size(), inner));
        });
  }

  private static List<Instruction> conditional(
      List<Instruction> operands, List<Computation> callees, Builder builder) {
    return builder.unpack(
        builder.make(Opcode.CONDITIONAL, operands, new Attributes.Conditional(callees)));
  }
}
