package dev.millrace.backend.cuda.codegen;

import dev.millrace.backend.cuda.codegen.LoopWriter.Accumulator;
import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.BodyCopy;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.Reduction;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.compiler.plan.Slot;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;

/** A loop on a grid of its own. A reduction that several blocks share takes a second kernel. */
final class LoopKernels {
  private LoopKernels() {}

  static List<Command.Call> of(ModuleSource module, Loop loop, List<Slot> slots) {
    KernelSource kernel = new KernelSource();
    List<KernelOperand> operands =
        new ArrayList<>(kernel.parameters(slots, written(loop.writes())));
    Optional<TransposeTiles> tiles = TransposeTiles.of(loop);
    if (tiles.isPresent()) {
      return List.of(tiles.get().launch(module, kernel, operands));
    }
    ThreadTiling tiling = ThreadTiling.forGrid(loop, operands);
    if (tiling.splits() > 1) {
      long partials = ThreadTiling.parallelPoints(loop, 0) * tiling.splits();
      for (Accumulator accumulator : Accumulator.of(loop)) {
        Slot scratch = module.scratch(partials * accumulator.storage().bytes());
        operands.add(kernel.parameter(scratch, false));
      }
    }
    kernel.code().line("const u32 t = threadIdx.x % $;", tiling.threads());
    Team team = new Team(tiling.threads(), Team.Share.BLOCK);
    LoopWriter writer = new LoopWriter(kernel, loop, operands, team, tiling);
    writer.write();
    String kind = loop.reductions().isEmpty() ? "map" : tiling.alongRows() ? "rows" : "columns";
    List<Command.Call> calls = new ArrayList<>();
    calls.add(
        module.launch(
            kind, kernel, writer.passes() * tiling.splits(), tiling.threads(), work(loop)));
    if (tiling.splits() > 1) {
      calls.addAll(of(module, foldOfPartials(loop, tiling.splits(), slots.size()), kernel.slots()));
    }
    return calls;
  }

  static Set<Integer> written(List<Store> stores) {
    return stores.stream().map(Store::operand).collect(Collectors.toSet());
  }

  static double work(Loop loop) {
    return (double) loop.points() * (loop.body().nodes().size() + 1);
  }

  /** The loop that copies operand 0 to operand 1. A kernel is quicker in a graph than a copy is. */
  static Loop copy(Slot from, Slot to) {
    long common = from.bytes() | from.offset() | to.offset();
    Storage storage = common % 4 == 0 ? Storage.I32 : Storage.U8;
    List<Long> extents = List.of(from.bytes() / storage.bytes());
    Index index = Index.axes(extents).getFirst();
    BodyBuilder body = new BodyBuilder();
    NodeValue value = body.add(new Node.Load(0, storage, index, extents.getFirst()));
    return Loop.map(extents, body.build(), List.of(new Store(1, storage, index, value)));
  }

  /** Folds what each split left in the operands from {@code first} on, and writes the results. */
  private static Loop foldOfPartials(Loop loop, int splits, int first) {
    int rank = loop.parallelRank();
    List<Long> extents = new ArrayList<>(loop.extents().subList(0, rank));
    long parallel = ThreadTiling.product(extents);
    extents.add((long) splits);
    List<Index> axes = Index.axes(extents);
    Index partial =
        Index.flatten(axes, extents.subList(0, rank)).plus(axes.getLast().times(parallel));

    BodyBuilder body = new BodyBuilder();
    List<NodeValue> roots = BodyCopy.inputsOf(loop.results());
    loop.reductions().forEach(reduction -> roots.addAll(reduction.initial()));
    BodyCopy copy = new BodyCopy(loop.body(), roots, Index::of, body::add);
    List<Reduction> reductions = new ArrayList<>();
    int operand = first;
    for (Reduction reduction : loop.reductions()) {
      List<NodeValue> inputs = new ArrayList<>();
      for (NodeValue initial : reduction.initial()) {
        Storage storage = Expressions.storage(initial.type());
        NodeValue loaded = body.add(new Node.Load(operand++, storage, partial, parallel * splits));
        inputs.add(
            initial.type() == ValueType.BOOL
                ? body.apply(Op.NOT_EQUAL, loaded, body.integer(ValueType.I32, 0))
                : loaded);
      }
      List<NodeValue> initial = reduction.initial().stream().map(copy::of).toList();
      reductions.add(new Reduction(reduction.combiner(), initial, inputs, true));
    }
    List<Store> results = loop.results().stream().map(copy::of).toList();
    return new Loop(extents, rank, body.build(), List.of(), reductions, results);
  }
}
