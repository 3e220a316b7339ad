package dev.millrace.compiler.batch;

import dev.millrace.compiler.batch.Vectorizer.MappedFunction;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.TripCount;
import dev.millrace.hlo.build.Builder;
import java.util.ArrayList;
import java.util.List;

/**
 * A while over rows. If its condition is the same for all, it stays the loop that it was. Otherwise
 * it runs while any row goes on, and those that have ended keep their state.
 */
final class BatchedLoop {
  private final Vectorizer vectorizer;
  private final Instruction original;
  private final List<BatchValue.Array> initial;
  private final List<Boolean> mapping;
  private final MappedFunction condition;
  private final MappedFunction body;

  BatchedLoop(Vectorizer vectorizer, Instruction original, List<BatchValue.Array> initial) {
    Attributes.While loop = original.attributes(Attributes.While.class);
    this.vectorizer = vectorizer;
    this.original = original;
    this.initial = initial;
    mapping = settle(vectorizer, loop.body(), BatchValue.mapping(initial));
    body = vectorizer.function(loop.body(), mapping);
    condition = vectorizer.function(loop.condition(), mapping);
  }

  /** A variable is mapped if it starts so, or if any step makes it depend on one that is. */
  private static List<Boolean> settle(
      Vectorizer vectorizer, Computation body, List<Boolean> start) {
    List<Boolean> mapping = start;
    while (true) {
      List<Boolean> before = mapping;
      List<Boolean> after = vectorizer.function(body, before).mapping();
      mapping = Axes.range(start.size()).stream().map(i -> before.get(i) || after.get(i)).toList();
      if (mapping.equals(before)) {
        return mapping;
      }
    }
  }

  double sharedBytes() {
    return (double) TripCount.of(original).orElse(1)
        * (condition.sharedBytes() + body.sharedBytes());
  }

  List<BatchValue.Array> build(Instruction active, Builder builder) {
    List<BatchValue.Array> results =
        new ArrayList<>(
            condition.mapping().getFirst() ? diverging(active, builder) : uniform(active, builder));
    // A weight that only rides along is still shared afterwards.
    for (int i = 0; i < results.size(); i++) {
      if (body.source(i) == i) {
        results.set(i, initial.get(i));
      }
    }
    return results;
  }

  /** Its state is the variables, then the active rows. */
  private List<BatchValue.Array> uniform(Instruction active, Builder builder) {
    List<Instruction> last =
        builder.loop(
            Axes.join(asState(initial, builder), List.of(active)),
            (b, state) -> goesOn(variables(state), state.getLast(), b),
            (b, state) ->
                Axes.join(
                    asState(body.inline(variables(state), state.getLast(), b), b),
                    List.of(state.getLast())));
    return BatchValue.arrays(last, mapping);
  }

  /**
   * A variable that depends on no caller, such as a counter, is the same for all rows that still
   * run, and stays shared. Only its last value differs, so a mapped copy keeps that. The state is
   * the variables, those copies, and then the rows that still run.
   */
  private List<BatchValue.Array> diverging(Instruction active, Builder builder) {
    vectorizer.noteThatTimeVaries();
    List<Integer> copied =
        Axes.range(mapping.size()).stream()
            .filter(i -> !mapping.get(i) && body.source(i) != i)
            .toList();
    List<Instruction> first = asState(initial, builder);
    List<Instruction> last =
        builder.loop(
            Axes.join(
                first,
                copied.stream().map(i -> rows(initial.get(i), builder)).toList(),
                List.of(stillRunning(first, active, builder))),
            (b, state) -> RowMasks.any(state.getLast(), b),
            (b, state) -> step(state, copied, b));
    List<BatchValue.Array> results = new ArrayList<>(BatchValue.arrays(last, mapping));
    for (int copy = 0; copy < copied.size(); copy++) {
      results.set(copied.get(copy), new BatchValue.Array(last.get(mapping.size() + copy), true));
    }
    return results;
  }

  private List<Instruction> step(List<Instruction> state, List<Integer> copied, Builder builder) {
    Instruction running = state.getLast();
    List<BatchValue.Array> stepped = body.inline(variables(state), running, builder);
    List<Instruction> next = new ArrayList<>();
    for (BatchValue.Array value : stepped) {
      int i = next.size();
      next.add(
          mapping.get(i) && body.source(i) != i
              ? RowMasks.select(running, rows(value, builder), state.get(i), builder)
              : value.instruction());
    }
    for (int i : copied) {
      next.add(
          RowMasks.select(running, rows(stepped.get(i), builder), state.get(next.size()), builder));
    }
    next.add(stillRunning(variables(next), running, builder));
    return next;
  }

  private Instruction stillRunning(
      List<Instruction> variables, Instruction running, Builder builder) {
    return builder.apply(Opcode.AND, running, goesOn(variables, running, builder));
  }

  private Instruction goesOn(List<Instruction> variables, Instruction active, Builder builder) {
    return condition.inline(variables, active, builder).getFirst().instruction();
  }

  private List<Instruction> variables(List<Instruction> state) {
    return state.subList(0, mapping.size());
  }

  private List<Instruction> asState(List<BatchValue.Array> values, Builder builder) {
    return BatchValue.conform(values, mapping, vectorizer.size(), builder);
  }

  private Instruction rows(BatchValue.Array value, Builder builder) {
    return value.rows(vectorizer.size(), builder);
  }
}
