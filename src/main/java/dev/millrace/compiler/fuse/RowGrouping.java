package dev.millrace.compiler.fuse;

import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.LoopAxes;
import dev.millrace.compiler.kernel.RowGroup;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.plan.Target;
import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.OperandTable;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;

/**
 * Makes a {@link RowGroup} of loops in which each row needs only the same row of those before.
 *
 * <pre>
 * for i: m[i] = max over j of x[i,j]         for i:
 * for i, j: y[i,j] = x[i,j] - m[i]       =>    m = max over j of x[i,j]
 *                                              for j: y[i,j] = x[i,j] - m
 * </pre>
 *
 * <p>Small loops always qualify, as a group of one row, which saves their launches.
 */
public final class RowGrouping implements Clustering.Rule<RowGrouping.Group> {
  private static final int MAX_STAGES = 24;
  private static final int MAX_OPERANDS = 40;

  /** A row with no more points than this is too small to be worth dividing among threads. */
  private static final long SMALL_ROW = 8192;

  /** Loops that can all be cut into {@code rows} rows, or into any divisor of that. */
  record Group(long rows, List<Task.Kernel> stages) {}

  private final Target target;

  private RowGrouping(Target target) {
    this.target = target;
  }

  public static Block apply(Block block, Target target) {
    return Clustering.apply(block, new RowGrouping(target));
  }

  @Override
  public Group start(Task.Kernel kernel) {
    return new Group(LoopPoints.parallel(loop(kernel)), List.of(kernel));
  }

  @Override
  public Optional<Group> join(Group group, Task.Kernel later) {
    List<Task.Kernel> stages = new ArrayList<>(group.stages());
    stages.add(later);
    Set<TaskBuffer> written = new HashSet<>();
    group.stages().forEach(stage -> written.addAll(stage.writes()));
    Set<TaskBuffer> handedOn = new HashSet<>(written);
    handedOn.retainAll(later.operands());
    long mostPoints = stages.stream().mapToLong(stage -> loop(stage).points()).max().orElseThrow();
    if (stages.size() > MAX_STAGES
        || stages.stream().flatMap(stage -> stage.operands().stream()).distinct().count()
            > MAX_OPERANDS
        || (handedOn.isEmpty() && mostPoints > SMALL_ROW)) {
      return Optional.empty();
    }
    long writtenBytes = written.stream().mapToLong(TaskBuffer::bytes).sum();
    for (long rows : candidates(group.rows(), loop(later))) {
      boolean parallelEnough = rows >= target.leastRows() || mostPoints / rows <= SMALL_ROW;
      if (parallelEnough
          && writtenBytes / rows <= target.rowBytes()
          && stages.stream()
              .allMatch(
                  stage ->
                      keepsToItsRow(stage, rows, handedOn)
                          && (rows == 1 || !reducesColumns(loop(stage))))) {
        return Optional.of(new Group(rows, stages));
      }
    }
    return Optional.empty();
  }

  @Override
  public Task finish(Group group, Predicate<TaskBuffer> neededOutside) {
    List<Task.Kernel> stages = group.stages();
    if (stages.size() == 1) {
      return stages.getFirst();
    }
    List<TaskBuffer> written = stages.stream().flatMap(stage -> stage.writes().stream()).toList();
    List<TaskBuffer> temporaries = written.stream().filter(neededOutside.negate()).toList();
    OperandTable table = new OperandTable();
    stages.stream()
        .flatMap(stage -> stage.operands().stream())
        .filter(buffer -> !temporaries.contains(buffer))
        .forEach(table::number);
    List<TaskBuffer> operands = table.buffers();
    temporaries.forEach(table::number);
    RowGroup operation =
        new RowGroup(
            group.rows(),
            stages.stream()
                .map(
                    stage ->
                        LoopAxes.simplify(
                            table.adopt(asRows(loop(stage), group.rows()), stage.operands()), 1))
                .toList(),
            operands.size(),
            temporaries.stream().map(buffer -> buffer.bytes() / group.rows()).toList());
    return Task.Kernel.of(
        operation,
        operands,
        written.stream().filter(neededOutside).toList(),
        stages.stream().flatMap(stage -> stage.sources().stream()).toList());
  }

  /** The row counts to try, most first: those at which the later loop's axes divide. */
  private static Set<Long> candidates(long groupRows, Loop later) {
    Set<Long> candidates = new LinkedHashSet<>();
    long leading = LoopPoints.parallel(later);
    for (long extent : LoopPoints.parallelExtents(later).reversed()) {
      candidates.add(Index.greatestCommonDivisor(groupRows, leading));
      leading /= extent;
    }
    candidates.add(1L);
    return candidates;
  }

  /** Such a loop wants many results at once, since those lie side by side in what it reads. */
  private static boolean reducesColumns(Loop loop) {
    return loop.points() > SMALL_ROW
        && !loop.reductions().isEmpty()
        && loop.parallelRank() > 0
        && loop.loads().stream()
            .anyMatch(
                load ->
                    LoopPoints.isOneToOne(load.index(), loop)
                        && load.index().stride(loop.parallelRank()) > load.index().stride(0));
  }

  /** Whether each row of a stage touches only the same row of the given buffers. */
  private static boolean keepsToItsRow(Task.Kernel stage, long rows, Set<TaskBuffer> buffers) {
    if (stage.operands().stream().noneMatch(buffers::contains)) {
      return true;
    }
    Loop loop = loop(stage);
    List<Index> oldAxes = axesByRows(loop, rows);
    for (Touch touch : Touch.withResults(loop)) {
      TaskBuffer buffer = stage.operands().get(touch.operand());
      if (buffers.contains(buffer)) {
        Index index = touch.index().substitute(axis -> oldAxes.get(axis.number()), value -> value);
        if (!isInRow(index, touch.storage(), buffer, rows)) {
          return false;
        }
      }
    }
    return true;
  }

  /** Whether an index of a stage stays in the row that axis 0 names. */
  public static boolean isInRow(Index index, Storage storage, TaskBuffer buffer, long rows) {
    long elements = buffer.bytes() / storage.bytes();
    Index row = Index.of(new Index.Axis(0, rows));
    return elements % rows == 0
        && index.plus(row.times(-(elements / rows))).isWithin(elements / rows);
  }

  /** A loop with its parallel axes as two: the row, and the place in the row. */
  private static Loop asRows(Loop loop, long rows) {
    return loop.reindex(extentsByRows(loop, rows), 2, axesByRows(loop, rows));
  }

  private static List<Long> extentsByRows(Loop loop, long rows) {
    List<Long> extents = new ArrayList<>(List.of(rows, LoopPoints.parallel(loop) / rows));
    extents.addAll(loop.extents().subList(loop.parallelRank(), loop.rank()));
    return extents;
  }

  /** A loop's own axes, in terms of those of {@link #asRows}. */
  private static List<Index> axesByRows(Loop loop, long rows) {
    List<Long> extents = extentsByRows(loop, rows);
    List<Index> axes = Index.axes(extents);
    Index position = Index.flatten(axes, extents.subList(0, 2));
    List<Index> oldAxes = new ArrayList<>(position.unflatten(LoopPoints.parallelExtents(loop)));
    oldAxes.addAll(axes.subList(2, axes.size()));
    return oldAxes;
  }

  private static Loop loop(Task.Kernel kernel) {
    return (Loop) kernel.operation();
  }
}
