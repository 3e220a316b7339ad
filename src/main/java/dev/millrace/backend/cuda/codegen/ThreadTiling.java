package dev.millrace.backend.cuda.codegen;

import static dev.millrace.backend.cuda.codegen.Team.WARP;

import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.Reduction;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.Store;
import java.util.List;

/**
 * How the points of a loop are dealt to threads. It depends on the loop alone, never on the GPU, so
 * the order of a sum is the same everywhere.
 *
 * @param alongRows whether neighbouring threads and lanes differ in the last reduced axis, and not
 *     in the last parallel one
 * @param folders how many threads of a team share each reduction
 * @param spacing the distance between two of those; below it threads differ in the parallel axes
 * @param splits how many blocks share each reduction
 */
record ThreadTiling(
    ThreadPoints lanes, boolean alongRows, int threads, int folders, int spacing, int splits) {
  /** About the threads and the blocks that keep a large GPU busy. */
  static final int BUSY_THREADS = 1 << 16;

  static final int BUSY_BLOCKS = 128;
  static final int MAX_THREADS = 512;
  static final int LANES = 4;

  private static final int USUAL_THREADS = 256;
  private static final int SECTOR_BYTES = 32;
  private static final int MAX_EXCHANGE_BYTES = 12 << 10;
  private static final int MIN_POINTS_FOR_LANES = 1 << 17;
  private static final int MAX_NODES_FOR_LANES = 300;

  /** Past this many terms in one accumulator a float sum starts to lose digits. */
  private static final int LONGEST_CHAIN = 256;

  /** A second kernel costs about as much as this many more steps in each thread. */
  private static final int STEPS_WORTH_A_SPLIT = 24;

  /** The tiling of a loop that has a grid to itself. */
  static ThreadTiling forGrid(Loop loop, List<KernelOperand> operands) {
    boolean alongRows = readsAlongRows(loop, 0);
    ThreadPoints lanes =
        loop.points() >= MIN_POINTS_FOR_LANES
            ? lanes(loop, operands, 0, alongRows)
            : ThreadPoints.ONE;
    long parallel = parallelPoints(loop, 0) / (alongRows ? 1 : lanes.count());
    long reduced = reducedPoints(loop) / (alongRows ? lanes.count() : 1);
    int widest = alongRows ? 1 : powerOfTwo(parallel, WARP);
    int spacing = widest;
    while (spacing * lanes.count() > 8 && parallel / spacing < BUSY_BLOCKS * 3 / 4) {
      spacing /= 2;
    }
    ThreadTiling whole = unsplit(loop, lanes, alongRows, parallel, reduced, spacing, MAX_THREADS);
    long steps = Math.ceilDiv(reduced, whole.folders);
    boolean idle = parallel * whole.folders < BUSY_THREADS && steps > STEPS_WORTH_A_SPLIT;
    if (!isReorderable(loop) || !(idle || steps > LONGEST_CHAIN)) {
      return whole;
    }
    ThreadTiling part = unsplit(loop, lanes, alongRows, parallel, reduced, widest, USUAL_THREADS);
    steps = Math.ceilDiv(reduced, part.folders);
    long splits =
        Math.max(
            Math.ceilDiv(steps, LONGEST_CHAIN),
            Math.min(steps / 4, Math.ceilDiv(2L * BUSY_THREADS, parallel * part.folders)));
    return new ThreadTiling(
        lanes, alongRows, part.threads, part.folders, widest, Math.clamp(splits, 1, 1 << 15));
  }

  private static ThreadTiling unsplit(
      Loop loop,
      ThreadPoints lanes,
      boolean alongRows,
      long parallel,
      long reduced,
      int spacing,
      int mostThreads) {
    int most = affordableThreads(loop, lanes, alongRows, spacing, mostThreads);
    int folders = alongRows ? powerOfTwo(Math.ceilDiv(reduced, 2), WARP) : 1;
    while (isReorderable(loop)
        && folders * spacing < most
        && folders * 4L <= reduced
        && (parallel * folders < BUSY_THREADS || reduced / folders > LONGEST_CHAIN)) {
      folders *= 2;
    }
    int usual = parallel * folders < BUSY_THREADS ? USUAL_THREADS / 2 : USUAL_THREADS;
    int threads = Math.max(folders * spacing, powerOfTwo(parallel * folders, usual));
    if (folders * spacing > WARP) {
      threads = Math.min(threads, most);
    }
    return new ThreadTiling(lanes, alongRows, Math.max(WARP, threads), folders, spacing, 1);
  }

  /** The tiling of a loop that one team computes alone. */
  static ThreadTiling forTeam(Loop loop, List<KernelOperand> operands, Team team) {
    int first = team.fixedAxes();
    int threads = team.threads();
    boolean alongRows = readsAlongRows(loop, first);
    long points = parallelPoints(loop, first) * reducedPoints(loop);
    ThreadPoints lanes =
        points > 2L * threads ? lanes(loop, operands, first, alongRows) : ThreadPoints.ONE;
    long parallel = parallelPoints(loop, first) / (alongRows ? 1 : lanes.count());
    long reduced = reducedPoints(loop) / (alongRows ? lanes.count() : 1);
    int spacing = alongRows ? 1 : powerOfTwo(parallel, Math.min(WARP, threads));
    int spare = threads / powerOfTwo(parallel, threads);
    int wanted = alongRows ? Math.max(spare, Math.min(8, threads)) : spare;
    if (affordableThreads(loop, lanes, alongRows, spacing, threads) < threads) {
      wanted = Math.min(wanted, WARP / spacing);
    }
    int folders = isReorderable(loop) ? powerOfTwo(reduced, wanted) : 1;
    return new ThreadTiling(lanes, alongRows, threads, folders, spacing, 1);
  }

  /** How many points of the parallel axes a team takes at a time, counting lanes as one. */
  int width() {
    return threads / folders;
  }

  /** The accumulators that a thread holds for each position once it has folded its own. */
  int resultLanes() {
    return alongRows ? 1 : lanes.count();
  }

  static long parallelPoints(Loop loop, int first) {
    return product(loop.extents().subList(first, loop.parallelRank()));
  }

  static long reducedPoints(Loop loop) {
    return product(loop.extents().subList(loop.parallelRank(), loop.rank()));
  }

  static long product(List<Long> extents) {
    return extents.stream().reduce(1L, Math::multiplyExact);
  }

  /** The least power of two that is at least {@code count}, or else {@code most}. */
  static int powerOfTwo(long count, int most) {
    return count >= most ? most : count <= 1 ? 1 : Integer.highestOneBit((int) count - 1) * 2;
  }

  private static boolean isReorderable(Loop loop) {
    return loop.reductions().stream().allMatch(Reduction::reorderable);
  }

  /** Warps hand their partial results over in shared memory, of which there is little. */
  private static int affordableThreads(
      Loop loop, ThreadPoints lanes, boolean alongRows, int spacing, int most) {
    long bytesPerWarp =
        loop.reductions().stream()
                .flatMap(reduction -> reduction.initial().stream())
                .mapToLong(value -> Expressions.storage(value.type()).bytes())
                .sum()
            * spacing
            * (alongRows ? 1 : lanes.count());
    int threads = most;
    while (threads > WARP && threads / WARP * bytesPerWarp > MAX_EXCHANGE_BYTES) {
      threads /= 2;
    }
    return threads;
  }

  private static boolean readsAlongRows(Loop loop, int first) {
    if (!isReorderable(loop) || reducedPoints(loop) < 8) {
      return false;
    }
    return loop.parallelRank() == first
        || spread(loop, loop.rank() - 1) <= spread(loop, loop.parallelRank() - 1);
  }

  /** The bytes of memory traffic for each point if neighbouring threads walk along an axis. */
  private static long spread(Loop loop, int axis) {
    ThreadPoints lanes = ThreadPoints.along(loop.body(), axis, 1);
    long bytes = 0;
    for (Node.Load load : loop.loads()) {
      bytes += spread(lanes, load.index(), load.storage());
    }
    for (Store store : loop.stores()) {
      bytes += spread(lanes, store.index(), store.storage());
    }
    return bytes;
  }

  private static long spread(ThreadPoints lanes, Index index, Storage storage) {
    return lanes.isStrided(index)
        ? Math.min(SECTOR_BYTES, Math.abs(index.stride(lanes.axis())) * storage.bytes())
        : SECTOR_BYTES / 2;
  }

  private static ThreadPoints lanes(
      Loop loop, List<KernelOperand> operands, int first, boolean alongRows) {
    int axis = (alongRows ? loop.rank() : loop.parallelRank()) - 1;
    if (axis < first || loop.body().nodes().size() > MAX_NODES_FOR_LANES) {
      return ThreadPoints.ONE;
    }
    int count = (int) Long.lowestOneBit(loop.extents().get(axis) | LANES);
    ThreadPoints lanes = ThreadPoints.along(loop.body(), axis, count);
    boolean pays =
        loop.loads().stream().anyMatch(load -> lanes.packs(load, operands.get(load.operand())))
            || loop.stores().stream()
                .anyMatch(s -> lanes.packs(s.index(), s.storage(), operands.get(s.operand())));
    return pays ? lanes : ThreadPoints.ONE;
  }
}
