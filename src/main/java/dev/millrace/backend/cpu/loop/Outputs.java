package dev.millrace.backend.cpu.loop;

import dev.millrace.backend.cpu.machine.FunctionBuilder;
import dev.millrace.backend.cpu.machine.Reg;
import dev.millrace.backend.cpu.select.Held;
import dev.millrace.backend.cpu.select.SelectedBody;
import dev.millrace.backend.cpu.select.Selector;
import dev.millrace.compiler.kernel.BodyCopy;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Reduction;
import dev.millrace.compiler.kernel.Store;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The code for some points of a loop's parallel axes: start their accumulators, run the reduced
 * axes, and write the results. An accumulator is a list with the values of all reductions in a row.
 */
final class Outputs {
  private final Loop loop;
  private final LoopSchedule schedule;
  private final List<Prefetch> prefetches;
  private final Selector selector;
  private final FunctionBuilder code;
  private final List<Point> outputs;

  /** Those of output 0, then those of output 1, and so on. */
  private final List<List<Held>> accumulators = new ArrayList<>();

  Outputs(LoopRoutine routine, Selector selector, List<Point> points) {
    this.loop = routine.loop();
    this.schedule = routine.schedule();
    this.prefetches = routine.prefetches();
    this.selector = selector;
    this.code = selector.code();
    this.outputs =
        IntStream.range(0, points.size()).mapToObj(i -> points.get(i).forOutput(i)).toList();
  }

  void emit(CancelCheck check) {
    if (loop.reductions().isEmpty() && schedule.reduced().isEmpty()) {
      Prefetch.emit(prefetches, outputs, selector);
      write(loop.writes(), List.of());
      return;
    }
    start();
    new Nest(selector, schedule.reduced(), check, this::accumulate).emit(outputs);
    write(loop.results(), outputs.stream().flatMap(output -> finish(output).stream()).toList());
  }

  private void start() {
    List<NodeValue> initial =
        loop.reductions().stream().flatMap(r -> r.initial().stream()).toList();
    Unrolled unrolled = new Unrolled(loop.body(), initial, outputs.subList(0, 1));
    SelectedBody body = selector.select(unrolled.body(), unrolled.roots(), List.of());
    List<Held> values = held(body, unrolled.roots());
    for (int i = 0; i < outputs.size() * schedule.accumulators(); i++) {
      accumulators.add(values.stream().map(v -> v.in(code.variable(v.register()))).toList());
    }
  }

  private void accumulate(List<Point> points) {
    Prefetch.emit(prefetches, points, selector);
    List<NodeValue> inputs = loop.reductions().stream().flatMap(r -> r.inputs().stream()).toList();
    List<NodeValue> roots = BodyCopy.inputsOf(loop.stores());
    roots.addAll(inputs);
    Unrolled unrolled = new Unrolled(loop.body(), roots, points);
    SelectedBody body = selector.select(unrolled.body(), unrolled.roots(), List.of());
    int[] turns = new int[outputs.size()];
    for (int copy = 0; copy < points.size(); copy++) {
      Point point = points.get(copy);
      int at = copy;
      List<Held> values = held(body, inputs.stream().map(input -> unrolled.of(at, input)).toList());
      fold(accumulator(point, turns[point.output()]++), values, point.lanes());
    }
    store(loop.stores(), unrolled, body, points);
  }

  private void fold(List<Held> accumulator, List<Held> values, int lanes) {
    List<Held> combined = combine(accumulator, values);
    boolean isPartial = schedule.reducesLanes() && lanes < schedule.lanes().count();
    List<Reg> updates = new ArrayList<>();
    for (int i = 0; i < accumulator.size(); i++) {
      Held next =
          isPartial ? selector.merge(lanes, combined.get(i), accumulator.get(i)) : combined.get(i);
      // A combiner may pass on an old value, which an earlier assignment would overwrite.
      updates.add(code.snapshot(next.register()));
    }
    for (int i = 0; i < accumulator.size(); i++) {
      code.assign(accumulator.get(i).register(), updates.get(i));
    }
  }

  /** Combines an output's accumulators in pairs, and then their lanes if those belong together. */
  private List<Held> finish(Point output) {
    List<List<Held>> pending = new ArrayList<>();
    for (int turn = 0; turn < schedule.accumulators(); turn++) {
      pending.add(accumulator(output, turn));
    }
    while (pending.size() > 1) {
      pending.add(combine(pending.removeFirst(), pending.removeFirst()));
    }
    return schedule.reducesLanes()
        ? selector.combineLanes(pending.getFirst(), this::combine)
        : pending.getFirst();
  }

  private List<Held> combine(List<Held> old, List<Held> values) {
    List<Held> combined = new ArrayList<>();
    for (Reduction reduction : loop.reductions()) {
      int from = combined.size();
      int to = from + reduction.inputs().size();
      combined.addAll(
          selector.combine(reduction.combiner(), old.subList(from, to), values.subList(from, to)));
    }
    return combined;
  }

  private void write(List<Store> stores, List<Held> finished) {
    Unrolled unrolled = new Unrolled(loop.body(), BodyCopy.inputsOf(stores), outputs, this::place);
    store(stores, unrolled, selector.select(unrolled.body(), unrolled.roots(), finished), outputs);
  }

  /** Where an output's finished reduction is among those of all outputs. */
  private int place(Point output, Node.Reduced reduced) {
    int before =
        loop.reductions().stream()
            .limit(reduced.reduction())
            .mapToInt(r -> r.inputs().size())
            .sum();
    return output.output() * accumulators.getFirst().size() + before + reduced.position();
  }

  private static void store(
      List<Store> stores, Unrolled unrolled, SelectedBody body, List<Point> points) {
    for (Store store : stores) {
      for (int copy = 0; copy < points.size(); copy++) {
        body.store(unrolled.of(copy, store), points.get(copy).lanes());
      }
    }
  }

  private List<Held> accumulator(Point point, int turn) {
    return accumulators.get(
        point.output() * schedule.accumulators() + turn % schedule.accumulators());
  }

  /** Values in the form that accumulators have. */
  private List<Held> held(SelectedBody body, List<NodeValue> values) {
    return values.stream().map(schedule.lanes().count() > 1 ? body::spread : body::of).toList();
  }
}
