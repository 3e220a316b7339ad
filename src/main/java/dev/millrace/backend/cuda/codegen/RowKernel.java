package dev.millrace.backend.cuda.codegen;

import static dev.millrace.backend.cuda.codegen.Team.WARP;

import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.RowGroup;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.compiler.plan.Slot;
import java.util.ArrayList;
import java.util.List;

/** A row group: one team takes a row through all stages, with its temporaries in shared memory. */
record RowKernel(RowGroup group) {
  /** With the exchange buffer, this stays within the 48 KiB that a block gets without asking. */
  static final int MAX_TEMPORARY_BYTES = 32 << 10;

  private static final int BLOCK_THREADS = 128;
  private static final int USUAL_STEPS = 8;

  /** A multiprocessor has about this much shared memory for each thread that it can hold. */
  private static final int SHARED_BYTES_PER_THREAD = 128;

  Command.Launch launch(ModuleSource module, List<Slot> slots) {
    KernelSource kernel = new KernelSource();
    List<KernelOperand> operands = kernel.parameters(slots, LoopKernels.written(writes()));
    int threads = teamThreads();
    int teams = threads > WARP ? 1 : BLOCK_THREADS / threads;
    if (group.rows() / teams < ThreadTiling.BUSY_BLOCKS && threads <= WARP) {
      teams = WARP / threads;
    }
    Code code = kernel.code();
    Indices indices = new Indices(group.stages().stream().anyMatch(RowKernel::isWide));
    code.line(
        "const u32 t = threadIdx.x % $, team = threadIdx.x / $ % $;", threads, threads, teams);
    code.line("const $ i0 = ($)blockIdx.x * $ + team;", indices.type(), indices.type(), teams);
    if (rowBytes() > 0) {
      code.line("SHARED char temporaries[$];", teams * rowBytes());
    }
    writeStages(kernel, operands, threads, teams);
    return module.launch(
        "row_group", kernel, Math.ceilDiv(group.rows(), teams), threads * teams, work());
  }

  /**
   * Writes the group for a block that takes all the rows, {@link #teamsWithin} at a time, and has
   * {@code temporaries} for that many.
   */
  void writeWithin(KernelSource kernel, List<KernelOperand> operands, int blockThreads) {
    int teams = teamsWithin(blockThreads);
    int threads = blockThreads / teams;
    Code code = kernel.code();
    code.open("for (int first = 0; first < $; first += $)", group.rows(), teams);
    code.line("const u32 t = threadIdx.x % $, team = threadIdx.x / $;", threads, threads);
    code.line(
        "const $ i0 = first + team;",
        group.stages().stream().anyMatch(RowKernel::isWide) ? "i64" : "int");
    writeStages(kernel, operands, threads, teams);
    if (group.rows() > teams) {
      code.line(new Team(threads, Team.Share.ROW).barrier());
    }
    code.close();
  }

  long temporaryBytesWithin(int blockThreads) {
    return rowBytes() * teamsWithin(blockThreads);
  }

  private int teamsWithin(int blockThreads) {
    return group.rows() == 1
        ? 1
        : Math.max(blockThreads / WARP, ThreadTiling.powerOfTwo(group.rows(), blockThreads));
  }

  private long rowBytes() {
    return group.temporaryRowBytes().stream().mapToLong(RowKernel::padded).sum();
  }

  double work() {
    return group.stages().stream().mapToDouble(LoopKernels::work).sum();
  }

  List<Store> writes() {
    return group.stages().stream().flatMap(stage -> stage.writes().stream()).toList();
  }

  private void writeStages(
      KernelSource kernel, List<KernelOperand> launched, int threads, int teams) {
    Code code = kernel.code();
    code.line(
        "const bool present = $;", group.rows() % teams == 0 ? "true" : "i0 < " + group.rows());
    List<KernelOperand> operands = new ArrayList<>(launched.subList(0, group.firstTemporary()));
    long offset = 0;
    for (long bytes : group.temporaryRowBytes()) {
      String name = "temporary" + operands.size();
      code.line("char* const $ = temporaries + team * $ + $;", name, rowBytes(), offset);
      operands.add(new KernelOperand(name, KernelOperand.WIDEST_ACCESS));
      offset += padded(bytes);
    }
    Team team = new Team(threads, Team.Share.ROW);
    for (int n = 0; n < group.stages().size(); n++) {
      if (n > 0) {
        code.line(team.barrier());
      }
      LoopWriter.write(kernel, withinRow(group.stages().get(n)), operands, team);
    }
  }

  private int teamThreads() {
    long points = group.stages().stream().mapToLong(Loop::points).max().orElse(1) / group.rows();
    long packs = Math.ceilDiv(points, ThreadTiling.LANES);
    long wanted =
        Math.max(
            Math.max(Math.min(packs, WARP), packs / USUAL_STEPS),
            Math.max(
                Math.min(packs, ThreadTiling.BUSY_THREADS / group.rows()),
                rowBytes() / SHARED_BYTES_PER_THREAD));
    return ThreadTiling.powerOfTwo(wanted, ThreadTiling.MAX_THREADS);
  }

  /** The stage, with each temporary addressed from the start of the row's own part. */
  private Loop withinRow(Loop stage) {
    Loop loop =
        stage.rewrite(
            (body, node) ->
                body.add(
                    node instanceof Node.Load(int operand, Storage storage, Index index, var _)
                            && operand >= group.firstTemporary()
                        ? new Node.Load(
                            operand,
                            storage,
                            withinRow(operand, storage, index),
                            rowElements(operand, storage))
                        : node));
    return new Loop(
        loop.extents(),
        loop.parallelRank(),
        loop.body(),
        loop.stores().stream().map(this::withinRow).toList(),
        loop.reductions(),
        loop.results().stream().map(this::withinRow).toList());
  }

  private Store withinRow(Store store) {
    if (store.operand() < group.firstTemporary()) {
      return store;
    }
    Index index = withinRow(store.operand(), store.storage(), store.index());
    return new Store(store.operand(), store.storage(), index, store.value());
  }

  private Index withinRow(int operand, Storage storage, Index index) {
    Index row = Index.of(new Index.Axis(0, group.rows()));
    return index.plus(row.times(-rowElements(operand, storage)));
  }

  private long rowElements(int operand, Storage storage) {
    return group.temporaryRowBytes().get(operand - group.firstTemporary()) / storage.bytes();
  }

  private static boolean isWide(Loop stage) {
    return Indices.fitting(stage.points(), stage.indices()).wide();
  }

  private static long padded(long bytes) {
    return Math.ceilDiv(bytes, KernelOperand.WIDEST_ACCESS) * KernelOperand.WIDEST_ACCESS;
  }
}
