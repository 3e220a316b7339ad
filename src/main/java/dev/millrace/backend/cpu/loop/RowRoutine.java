package dev.millrace.backend.cpu.loop;

import dev.millrace.backend.cpu.machine.FunctionBuilder;
import dev.millrace.backend.cpu.machine.Reg;
import dev.millrace.backend.cpu.machine.VirtualOperand;
import dev.millrace.backend.cpu.select.Place;
import dev.millrace.backend.cpu.select.Scalars;
import dev.millrace.backend.cpu.x86.Isa;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.RowGroup;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.Store;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/**
 * A row group, run on one block of rows after another. A block is a unit of work, and is small
 * enough that each stage finds in the first-level cache what the stage before it touched.
 *
 * @param runs the full blocks, and then perhaps one shorter block
 */
record RowRoutine(List<Run> runs) implements ShapedWork {
  private static final long BLOCK_BYTES = 28 << 10;

  /** Stages that work on one value for each row want a whole vector of rows. */
  private static final long VECTOR_OF_ROWS = 16;

  private static final long MIN_BLOCKS = 8;

  /** Blocks of one size. Axis 0 of each stage counts them. */
  record Run(long firstBlock, long blocks, List<LoopRoutine> stages) {}

  static RowRoutine of(RowGroup group, Isa isa, Temporaries temporaries) {
    long size = rowsPerBlock(group);
    group.temporaryRowBytes().forEach(bytes -> temporaries.add(bytes * size));
    List<Loop> prepared = group.stages().stream().map(Preparation::prepare).toList();
    List<Run> runs = new ArrayList<>();
    long row = 0;
    while (row < group.rows()) {
      long rows = Math.min(size, group.rows() - row);
      long blocks = (group.rows() - row) / rows;
      List<LoopRoutine> stages = new ArrayList<>();
      for (Loop stage : prepared) {
        Loop blocked = new Blocks(group, row, blocks, rows).of(stage);
        stages.addAll(ReductionSplit.stages(blocked, isa, 1, temporaries));
      }
      runs.add(new Run(row / size, blocks, Lookahead.acrossBlocks(stages)));
      row += blocks * rows;
    }
    return new RowRoutine(runs);
  }

  @Override
  public long units() {
    return runs.stream().mapToLong(Run::blocks).sum();
  }

  @Override
  public double nanos() {
    return runs.stream()
        .mapToDouble(
            run -> run.blocks() * run.stages().stream().mapToDouble(ShapedWork::nanos).sum())
        .sum();
  }

  @Override
  public void emit(FunctionBuilder code, IntFunction<Place> places, @Nullable UnitRange range) {
    Scalars scalars = new Scalars(code);
    for (Run run : runs) {
      VirtualOperand from = VirtualOperand.immediate(0);
      VirtualOperand to = scalars.operand(run.blocks());
      if (range != null) {
        from = scalars.atLeastZero(scalars.plus(range.from(), -run.firstBlock()));
        to = scalars.atMost(scalars.plus(range.to(), -run.firstBlock()), run.blocks());
      }
      code.count(from, to, block -> emitBlock(run, code, places, block));
    }
  }

  private void emitBlock(Run run, FunctionBuilder code, IntFunction<Place> places, Reg block) {
    new CancelCheck(places, nanos()).emit(code);
    run.stages().forEach(stage -> code.fenced(() -> stage.emitAt(code, places, block)));
  }

  private static long rowsPerBlock(RowGroup group) {
    long fitting = BLOCK_BYTES / Math.max(1, bytesPerRow(group));
    long balanced =
        Math.max(group.rows() / MIN_BLOCKS, fitting >= 4 * VECTOR_OF_ROWS ? VECTOR_OF_ROWS : 1);
    long most = Math.max(1, Math.min(fitting, balanced));
    if (most >= group.rows()) {
      return group.rows();
    }
    // A size that divides the rows needs no second copy of the code.
    long multiple = most < VECTOR_OF_ROWS ? 1 : VECTOR_OF_ROWS;
    for (long size = most - most % multiple; 2 * size > most; size -= multiple) {
      if (group.rows() % size == 0) {
        return size;
      }
    }
    return most - most % multiple;
  }

  /** What a row reads and writes of the operands that it does not share with other rows. */
  private static long bytesPerRow(RowGroup group) {
    Map<Integer, Long> touched = new HashMap<>();
    for (Loop stage : group.stages()) {
      Dependence dependence = new Dependence(stage);
      for (MemoryAccess access : MemoryAccess.all(stage)) {
        long elements = elementsPerRow(stage, dependence.of(access.index()));
        touched.merge(access.operand(), elements * access.elementBytes(), Math::max);
      }
    }
    return touched.values().stream().mapToLong(Long::longValue).sum();
  }

  private static long elementsPerRow(Loop stage, long axes) {
    long elements = Dependence.has(axes, 0) ? 1 : 0;
    for (int axis = 1; axis < stage.rank(); axis++) {
      elements *= Dependence.has(axes, axis) ? stage.extents().get(axis) : 1;
    }
    return elements;
  }

  /** So many blocks of so many rows. Each finds its temporaries at the start of their memory. */
  private record Blocks(RowGroup group, long firstRow, long count, long rows) {
    Loop of(Loop stage) {
      List<Long> extents = new ArrayList<>(stage.extents());
      extents.set(0, rows);
      extents.addFirst(count);
      List<Index> old = new ArrayList<>(Index.axes(extents));
      old.removeFirst();
      old.set(0, start().plus(old.getFirst()));
      Loop blocked =
          stage
              .reindex(extents, stage.parallelRank() + 1, old)
              .rewrite(
                  (body, node) -> body.add(node instanceof Node.Load load ? rebase(load) : node));
      return new Loop(
          extents,
          blocked.parallelRank(),
          blocked.body(),
          blocked.stores().stream().map(this::rebase).toList(),
          blocked.reductions(),
          blocked.results().stream().map(this::rebase).toList());
    }

    private Index start() {
      return Index.of(new Index.Axis(0, count)).times(rows).plus(firstRow);
    }

    private Node.Load rebase(Node.Load load) {
      long row = temporaryRow(load.operand(), load.storage());
      Index index = load.index().plus(start().times(-row));
      return row == 0 ? load : new Node.Load(load.operand(), load.storage(), index, rows * row);
    }

    private Store rebase(Store store) {
      Index index =
          store.index().plus(start().times(-temporaryRow(store.operand(), store.storage())));
      return new Store(store.operand(), store.storage(), index, store.value());
    }

    /** The elements in one row of a temporary, and 0 for any other operand. */
    private long temporaryRow(int operand, Storage storage) {
      int number = operand - group.firstTemporary();
      return number < 0 ? 0 : group.temporaryRowBytes().get(number) / storage.bytes();
    }
  }
}
