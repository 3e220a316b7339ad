package dev.millrace.backend.cpu.loop;

import dev.millrace.backend.cpu.x86.Isa;
import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.BodyCopy;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.LoopAxes;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.Reduction;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.compiler.kernel.ValueType;
import java.util.ArrayList;
import java.util.List;

/**
 * Reduces a long axis block by block, and then reduces the blocks' results, as often as it takes.
 * That keeps the digits of a float sum, gives threads something to divide when there are few
 * outputs, and makes a reduction down columns visit memory nearly in order. The blocks depend on
 * the shape alone, so the result does not depend on the threads.
 */
final class ReductionSplit {
  private static final long BLOCK_ACROSS_LANES = 8192;
  private static final long BLOCK_IN_ONE_LANE = 128;
  private static final long FEW_UNITS = 8;

  /** Blocks grow rather than leave more results than this, which bounds the workspace. */
  private static final long MAX_PARTIALS = 1 << 20;

  private final Loop loop;
  private final int first;
  private final int axis;
  private final long block;

  /** Where the blocks' axis goes among the parallel ones: just outside the lanes, as in memory. */
  private final int position;

  /** For each reduction, the operand of each of its partial results. */
  private final List<List<Integer>> partials = new ArrayList<>();

  private ReductionSplit(LoopRoutine whole, int first, Temporaries temporaries) {
    LoopSchedule schedule = whole.schedule();
    this.loop = whole.loop();
    this.first = first;
    this.axis = loop.parallelRank();
    long extent = loop.extents().get(axis);
    this.block = Math.max(1, pointsPerBlock(whole, first) / (reducedPoints(loop) / extent));
    boolean acrossOutputs = schedule.vectorAxis() >= first && !schedule.reducesLanes();
    this.position = acrossOutputs ? schedule.vectorAxis() : axis;
    long elements = product(partialExtents(blocks()).subList(first, axis + 1));
    for (Reduction reduction : loop.reductions()) {
      partials.add(
          reduction.inputs().stream()
              .map(input -> temporaries.add(elements * storage(input.type()).bytes()))
              .toList());
    }
  }

  /** The routines that together compute a loop, scheduled from axis {@code first} on. */
  static List<LoopRoutine> stages(Loop loop, Isa isa, int first, Temporaries temporaries) {
    LoopRoutine whole = LoopRoutine.of(LoopAxes.simplify(loop, first), isa, first);
    if (!isLong(whole, first)) {
      return List.of(whole);
    }
    List<LoopRoutine> stages = new ArrayList<>();
    for (Loop stage : new ReductionSplit(whole, first, temporaries).loops()) {
      stages.addAll(stages(stage, isa, first, temporaries));
    }
    return stages;
  }

  private static boolean isLong(LoopRoutine routine, int first) {
    List<Reduction> reductions = routine.loop().reductions();
    int leastBlocks = first == 0 && routine.units() < FEW_UNITS ? 2 : 4;
    return !reductions.isEmpty()
        && reductions.stream().allMatch(Reduction::reorderable)
        && reducedPoints(routine.loop()) > leastBlocks * pointsPerBlock(routine, first);
  }

  private static long pointsPerBlock(LoopRoutine routine, int first) {
    LoopSchedule schedule = routine.schedule();
    long usual =
        schedule.reducesLanes() ? BLOCK_ACROSS_LANES : BLOCK_IN_ONE_LANE * schedule.accumulators();
    List<Long> extents = routine.loop().extents();
    return Math.max(usual, product(extents.subList(first, extents.size())) / MAX_PARTIALS);
  }

  private List<Loop> loops() {
    long extent = loop.extents().get(axis);
    long whole = extent / block;
    return extent % block == 0
        ? List.of(reduceBlocks(0, whole, block), reducePartials())
        : List.of(
            reduceBlocks(0, whole, block),
            reduceBlocks(whole, 1, extent % block),
            reducePartials());
  }

  private Loop reduceBlocks(long firstBlock, long count, long size) {
    List<Long> extents = partialExtents(count);
    extents.add(size);
    extents.addAll(loop.extents().subList(axis + 1, loop.rank()));
    List<Index> old = new ArrayList<>(Index.axes(extents));
    Index number = old.remove(position).plus(firstBlock);
    old.set(axis, number.times(block).plus(old.get(axis)));
    BodyBuilder body = new BodyBuilder();
    Loop unfinished =
        new Loop(loop.extents(), axis, loop.body(), loop.stores(), loop.reductions(), List.of());
    BodyCopy copy =
        new BodyCopy(loop.body(), unfinished.roots(), a -> old.get(a.number()), body::add);
    List<Store> results = new ArrayList<>();
    for (int r = 0; r < partials.size(); r++) {
      for (int i = 0; i < partials.get(r).size(); i++) {
        ValueType type = loop.reductions().get(r).inputs().get(i).type();
        NodeValue value = stored(body, body.add(new Node.Reduced(type, r, i)));
        results.add(new Store(partials.get(r).get(i), storage(type), partial(old, number), value));
      }
    }
    return new Loop(
        extents,
        axis + 1,
        body.build(),
        loop.stores().stream().map(copy::of).toList(),
        loop.reductions().stream().map(copy::of).toList(),
        results);
  }

  private Loop reducePartials() {
    List<Long> extents = new ArrayList<>(loop.extents().subList(0, axis));
    extents.add(blocks());
    List<Index> axes = Index.axes(extents);
    Index index = partial(axes, axes.getLast());
    List<NodeValue> roots = BodyCopy.inputsOf(loop.results());
    loop.reductions().forEach(reduction -> roots.addAll(reduction.initial()));
    BodyBuilder body = new BodyBuilder();
    BodyCopy copy = new BodyCopy(loop.body(), roots, Index::of, body::add);
    List<Reduction> reductions = new ArrayList<>();
    for (Reduction reduction : loop.reductions()) {
      List<NodeValue> inputs = new ArrayList<>();
      for (int operand : partials.get(reductions.size())) {
        inputs.add(load(body, operand, reduction.inputs().get(inputs.size()).type(), index));
      }
      List<NodeValue> initial = reduction.initial().stream().map(copy::of).toList();
      reductions.add(new Reduction(reduction.combiner(), initial, inputs, true));
    }
    List<Store> results = loop.results().stream().map(copy::of).toList();
    return new Loop(extents, axis, body.build(), List.of(), reductions, results);
  }

  private long blocks() {
    return Math.ceilDiv(loop.extents().get(axis), block);
  }

  private List<Long> partialExtents(long count) {
    List<Long> extents = new ArrayList<>(loop.extents().subList(0, axis));
    extents.add(position, count);
    return extents;
  }

  /** The element for one block of one output. Axes before the first reuse the same elements. */
  private Index partial(List<Index> output, Index number) {
    List<Index> coordinates = new ArrayList<>(output.subList(0, axis));
    coordinates.add(position, number);
    return Index.flatten(
        coordinates.subList(first, axis + 1), partialExtents(blocks()).subList(first, axis + 1));
  }

  private static NodeValue stored(BodyBuilder body, NodeValue value) {
    return value.type() == ValueType.BOOL
        ? body.apply(
            Op.SELECT, value, body.integer(ValueType.I32, 1), body.integer(ValueType.I32, 0))
        : value;
  }

  private static NodeValue load(BodyBuilder body, int operand, ValueType type, Index index) {
    NodeValue value = body.add(new Node.Load(operand, storage(type), index, index.max() + 1));
    return type == ValueType.BOOL
        ? body.apply(Op.NOT_EQUAL, value, body.integer(ValueType.I32, 0))
        : value;
  }

  private static Storage storage(ValueType type) {
    return switch (type) {
      case BOOL, I32 -> Storage.I32;
      case I64 -> Storage.I64;
      case F32 -> Storage.F32;
      case F64 -> Storage.F64;
    };
  }

  private static long reducedPoints(Loop loop) {
    return product(loop.extents().subList(loop.parallelRank(), loop.rank()));
  }

  private static long product(List<Long> extents) {
    return extents.stream().reduce(1L, Math::multiplyExact);
  }
}
