package dev.millrace.backend.cuda.codegen;

import static dev.millrace.backend.cuda.codegen.Team.WARP;

import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Reduction;
import dev.millrace.compiler.kernel.Storage;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;

/**
 * Writes a team's share of a loop. Each thread folds its own points, then the threads of a warp
 * combine theirs by shuffles, and the warps through shared memory, always in the same order.
 */
final class LoopWriter {
  private static final int MAX_UNROLLED_NODES = 256;

  private final KernelSource kernel;
  private final Code code;
  private final Loop loop;
  private final List<KernelOperand> operands;
  private final Team team;
  private final ThreadTiling tiling;
  private final Indices indices;
  private final List<Accumulator> accumulators;
  private final long parallel;

  /** One position of one reduction. */
  record Accumulator(int reduction, String name, NodeValue initial, NodeValue input) {
    static List<Accumulator> of(Loop loop) {
      List<Accumulator> all = new ArrayList<>();
      for (int r = 0; r < loop.reductions().size(); r++) {
        Reduction reduction = loop.reductions().get(r);
        for (int n = 0; n < reduction.inputs().size(); n++) {
          String name = PointWriter.accumulator(r, n);
          all.add(new Accumulator(r, name, reduction.initial().get(n), reduction.inputs().get(n)));
        }
      }
      return all;
    }

    Storage storage() {
      return Expressions.storage(initial.type());
    }
  }

  LoopWriter(
      KernelSource kernel,
      Loop loop,
      List<KernelOperand> operands,
      Team team,
      ThreadTiling tiling) {
    this.kernel = kernel;
    this.code = kernel.code();
    this.loop = loop;
    this.operands = operands;
    this.team = team;
    this.tiling = tiling;
    this.indices = Indices.fitting(loop.points(), loop.indices());
    this.accumulators = Accumulator.of(loop);
    this.parallel = ThreadTiling.parallelPoints(loop, team.fixedAxes()) / tiling.resultLanes();
  }

  /** Writes a loop that one team computes alone. */
  static void write(KernelSource kernel, Loop loop, List<KernelOperand> operands, Team team) {
    new LoopWriter(kernel, loop, operands, team, ThreadTiling.forTeam(loop, operands, team))
        .write();
  }

  /** The number of times that a team must take its width of parallel points. */
  long passes() {
    return Math.ceilDiv(parallel, tiling.width());
  }

  /**
   * With several splits, the last operands take each accumulator as {@code [splits, parallel
   * points]}, and the loop's results are left to a second kernel.
   */
  void write() {
    String unsigned = indices.unsigned();
    if (team.share() == Team.Share.BLOCK) {
      code.open("");
      code.line(
          "const $ pass = blockIdx.x$;", unsigned, tiling.splits() > 1 ? " % " + passes() : "");
    } else {
      openCounted("pass", passes(), accumulators.isEmpty());
    }
    int spacing = tiling.spacing();
    String place =
        tiling.folders() == 1
            ? "t"
            : spacing == 1
                ? "t / " + tiling.folders()
                : Code.fill("t / $ * $ + t % $", spacing * tiling.folders(), spacing, spacing);
    code.line("const $ p = pass * $ + $;", unsigned, tiling.width(), place);
    boolean ofRow = team.share() == Team.Share.ROW;
    code.line(
        "const bool live = $;",
        parallel % tiling.width() == 0
            ? (ofRow ? "present" : "true")
            : (ofRow ? "present && p < " : "p < ") + parallel);
    declareAxes("p", team.fixedAxes(), loop.parallelRank(), tiling.resultLanes());
    if (accumulators.isEmpty() && loop.parallelRank() == loop.rank()) {
      code.open("if (live)");
      points(tiling.lanes()).write(loop.writes());
      code.close();
    } else {
      reduce();
    }
    code.close();
  }

  private void reduce() {
    for (int r = 0; r < loop.reductions().size(); r++) {
      PointWriter.declareFold(code, "fold" + r, loop.reductions().get(r).combiner());
    }
    code.line("const u32 folder = t / $ % $;", tiling.spacing(), tiling.folders());
    startAccumulators();
    code.open("if (live)");
    foldOwnPoints();
    code.close();
    for (int lane = 1; tiling.alongRows() && lane < tiling.lanes().count(); lane++) {
      String from = "[" + lane + "]";
      fold("0", accumulator -> accumulator.name() + from);
    }
    int group = tiling.folders() * tiling.spacing();
    shuffle(Math.min(group, WARP));
    if (group > WARP) {
      exchangeBetweenWarps(group);
    }
    code.open("if (live && folder == 0)");
    if (tiling.splits() == 1) {
      results().write(loop.results());
    } else {
      writePartials();
    }
    code.close();
  }

  private void startAccumulators() {
    for (Accumulator a : accumulators) {
      String type = Expressions.type(a.initial().type());
      code.line("$ $[$];", type, a.name(), tiling.lanes().count());
    }
    code.open("");
    points(ThreadPoints.ONE).values(accumulators.stream().map(Accumulator::initial).toList());
    PointWriter lanes = points(tiling.lanes());
    lanes.eachLane(
        () ->
            accumulators.forEach(a -> code.line("$[$] = $;", a.name(), lanes.lane(), a.initial())));
    code.close();
  }

  private void foldOwnPoints() {
    int lanes = tiling.alongRows() ? tiling.lanes().count() : 1;
    long reduced = ThreadTiling.reducedPoints(loop) / lanes;
    long stride = (long) tiling.folders() * tiling.splits();
    long steps = Math.ceilDiv(reduced, stride);
    boolean isLong = KernelSource.mayRunLong(LoopKernels.work(loop), steps);
    long batch = isLong ? Math.min(steps, KernelSource.STEPS_BETWEEN_CHECKS) : steps;
    if (isLong) {
      // A cancelled thread only skips its terms, so it still meets the others at each barrier.
      code.open(
          "for ($ done = 0; done < $ && $; done += $)",
          indices.unsigned(),
          steps,
          kernel.goesOn(),
          batch);
    }
    openCounted("step", batch, true);
    code.line(
        "const $ r = $ * $ + $folder;",
        indices.unsigned(),
        isLong ? "(done + step)" : "step",
        stride,
        tiling.splits() > 1 ? Code.fill("blockIdx.x / $ * $ + ", passes(), tiling.folders()) : "");
    code.open(reduced % (stride * batch) == 0 ? "" : "if (r < " + reduced + ")");
    declareAxes("r", loop.parallelRank(), loop.rank(), lanes);
    PointWriter points = points(tiling.lanes());
    points.write(
        loop.stores(),
        accumulators.stream().map(Accumulator::input).toList(),
        () -> fold(points.lane(), accumulator -> accumulator.input().toString()));
    code.close();
    code.close();
    if (isLong) {
      code.close();
    }
  }

  /** Leaves the fold of each {@code span} threads in the first {@code spacing} of them. */
  private void shuffle(int span) {
    if (span <= tiling.spacing()) {
      return;
    }
    PointWriter results = results();
    code.line("#pragma unroll");
    code.open("for (int away = $; away >= $; away /= 2)", span / 2, tiling.spacing());
    results.eachLane(
        () ->
            fold(
                results.lane(),
                a -> Code.fill("shuffleDown($[$], away)", a.name(), results.lane())));
    code.close();
  }

  private void exchangeBetweenWarps(int group) {
    int spacing = tiling.spacing();
    int cells = tiling.threads() / WARP * spacing;
    int groupCells = group / WARP * spacing;
    PointWriter results = results();
    String lane = results.lane();
    long bytes = 0;
    for (Accumulator a : accumulators) {
      code.line("char* const $_cells = exchange + $;", a.name(), bytes);
      bytes += Math.ceilDiv(cells * tiling.resultLanes() * a.storage().bytes(), 8) * 8L;
    }
    kernel.needExchange(bytes);
    Function<Accumulator, String> cell =
        a ->
            Code.fill(
                "at<$>($_cells, $ * $ + cell)",
                Expressions.type(a.storage()),
                a.name(),
                lane,
                cells);
    code.open("if (t % $ < $)", WARP, spacing);
    code.line("const u32 cell = t / $ * $ + t % $;", WARP, spacing, WARP);
    results.eachLane(
        () -> accumulators.forEach(a -> code.line("$ = $[$];", cell.apply(a), a.name(), lane)));
    code.close();
    code.line("__syncthreads();");
    code.open("if (t % $ < $)", group, WARP);
    code.line("u32 cell = t / $ * $ + t % $;", group, groupCells, Math.min(groupCells, WARP));
    results.eachLane(
        () -> accumulators.forEach(a -> code.line("$[$] = $;", a.name(), lane, cell.apply(a))));
    if (groupCells > WARP) {
      code.open("for (int more = 1; more < $; more++)", groupCells / WARP);
      code.line("cell += $;", WARP);
      results.eachLane(() -> fold(lane, cell));
      code.close();
    }
    shuffle(Math.min(groupCells, WARP));
    code.close();
    if (team.share() != Team.Share.BLOCK && passes() > 1) {
      code.line("__syncthreads();");
    }
  }

  private void writePartials() {
    PointWriter results = results();
    int first = operands.size() - accumulators.size();
    results.eachLane(
        () -> {
          for (int n = 0; n < accumulators.size(); n++) {
            code.line(
                "at<$>($, (($)(blockIdx.x / $) * $ + p) * $ + $) = $[$];",
                Expressions.type(accumulators.get(n).storage()),
                operands.get(first + n).pointer(),
                indices.unsigned(),
                passes(),
                parallel,
                tiling.resultLanes(),
                results.lane(),
                accumulators.get(n).name(),
                results.lane());
          }
        });
  }

  /** Folds a value into one lane of each accumulator. */
  private void fold(String lane, Function<Accumulator, String> incoming) {
    for (int r = 0; r < loop.reductions().size(); r++) {
      int reduction = r;
      List<Accumulator> own = accumulators.stream().filter(a -> a.reduction == reduction).toList();
      code.line(
          "fold$($, $);",
          r,
          own.stream().map(a -> a.name() + "[" + lane + "]").toList(),
          own.stream().map(incoming).toList());
    }
  }

  /** Unrolling lets the loads of several steps be in flight at once. */
  private void openCounted(String counter, long count, boolean unrolled) {
    long size = (loop.body().nodes().size() + 1L) * Math.ceilDiv(tiling.lanes().count(), 2);
    long affordable = unrolled ? Math.clamp(MAX_UNROLLED_NODES / size, 1, 8) : 1;
    if (count > 1) {
      code.line("#pragma unroll $", count <= affordable ? count : Long.highestOneBit(affordable));
    }
    code.open("for ($ $ = 0; $ < $; $++)", indices.unsigned(), counter, counter, count, counter);
  }

  private void declareAxes(String counter, int from, int to, int lastStep) {
    indices.declareAxes(
        code, counter, IntStream.range(from, to).boxed().toList(), loop.extents(), lastStep);
  }

  private PointWriter results() {
    return points(tiling.alongRows() ? ThreadPoints.ONE : tiling.lanes());
  }

  private PointWriter points(ThreadPoints lanes) {
    return new PointWriter(code, loop.body(), operands, indices, lanes);
  }
}
