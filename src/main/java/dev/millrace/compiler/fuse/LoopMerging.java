package dev.millrace.compiler.fuse;

import static java.util.Objects.requireNonNullElseGet;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.BodyCopy;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.LoopAxes;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Reduction;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.OperandTable;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Instruction;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;

/**
 * Makes one loop with several outputs of loops that walk an array in step. What one stored and the
 * other loaded stays in a register, and what both loaded is loaded once.
 *
 * <pre>
 * for i, j: e[i,j] = exp(x[i,j])          for i:
 * for i: s[i] = sum over j of e[i,j]  =>    s = sum over j of (e[i,j] = exp(x[i,j]))
 * for i: r[i] = 1 / s[i]                    r[i] = 1 / s
 * </pre>
 */
public final class LoopMerging implements Clustering.Rule<Task.Kernel> {
  private static final int MAX_NODES = 800;

  /** More streams than this defeat prefetchers and use up address registers. */
  private static final int MAX_OPERANDS = 16;

  private LoopMerging() {}

  public static Block apply(Block block) {
    return Clustering.apply(block, new LoopMerging());
  }

  @Override
  public Task.Kernel start(Task.Kernel loop) {
    return loop;
  }

  @Override
  public Optional<Task.Kernel> join(Task.Kernel earlier, Task.Kernel later) {
    OperandTable table = new OperandTable();
    earlier.operands().forEach(table::number);
    later.operands().forEach(table::number);
    Loop first = (Loop) earlier.operation();
    Loop second = (Loop) later.operation();
    if (table.buffers().size() > MAX_OPERANDS
        || first.body().nodes().size() + second.body().nodes().size() > MAX_NODES
        || (first.points() != second.points() && LoopPoints.parallel(first) != second.points())) {
      return Optional.empty();
    }
    List<Instruction> sources = new ArrayList<>(earlier.sources());
    sources.addAll(later.sources());
    return merge(first, table.adopt(second, later.operands()))
        .map(loop -> OperandTable.kernel(loop, table.buffers(), sources));
  }

  @Override
  public Task finish(Task.Kernel kernel, Predicate<TaskBuffer> neededOutside) {
    Loop loop = (Loop) kernel.operation();
    Predicate<Store> needed = store -> neededOutside.test(kernel.operands().get(store.operand()));
    if (loop.writes().stream().allMatch(needed)) {
      return kernel;
    }
    Loop pruned =
        new Loop(
            loop.extents(),
            loop.parallelRank(),
            loop.body(),
            loop.stores().stream().filter(needed).toList(),
            loop.reductions(),
            loop.results().stream().filter(needed).toList());
    return OperandTable.kernel(pruned, kernel.operands(), kernel.sources());
  }

  private static Optional<Loop> merge(Loop first, Loop second) {
    if (!first.reductions().isEmpty() && !second.reductions().isEmpty()) {
      return mergeReductions(LoopAxes.merge(first, 0), LoopAxes.merge(second, 0));
    }
    if (second.reductions().isEmpty()
        && Touch.inBody(second).stream()
            .anyMatch(
                touch ->
                    first.results().stream()
                        .anyMatch(result -> result.operand() == touch.operand()))) {
      return LoopPoints.parallel(first) == second.points()
          ? combine(first, first, embed(second, first, LoopPoints.position(first)), true)
          : Optional.empty();
    }
    if (second.reductions().isEmpty()) {
      return sharedIndex(first, second)
          .flatMap(index -> combine(first, first, embed(second, first, index), false));
    }
    return sharedIndex(second, first)
        .flatMap(index -> combine(second, embed(first, second, index), second, false));
  }

  private static Optional<Loop> mergeReductions(Loop first, Loop second) {
    boolean alike =
        first.extents().equals(second.extents())
            && first.parallelRank() == second.parallelRank()
            && isReorderable(first)
            && isReorderable(second);
    Set<Touch> touched = new HashSet<>(Touch.inBody(first));
    return alike
            && Touch.inBody(second).stream()
                .anyMatch(
                    touch ->
                        touched.contains(touch) && LoopPoints.isOneToOne(touch.index(), second))
        ? combine(first, first, second, false)
        : Optional.empty();
  }

  /** Where {@code host} is in an array that {@code map} walks from start to end. */
  private static Optional<Index> sharedIndex(Loop host, Loop map) {
    if (host.points() != map.points() || !isReorderable(host)) {
      return Optional.empty();
    }
    Index position = LoopPoints.position(map);
    Set<Integer> walked = new HashSet<>();
    Touch.inBody(map).stream()
        .filter(touch -> touch.index().equals(position))
        .forEach(touch -> walked.add(touch.operand()));
    // A reduction may walk in any order, but two maps that disagree would write against the grain.
    Predicate<Index> suits =
        host.reductions().isEmpty()
            ? LoopPoints.position(host)::equals
            : index -> LoopPoints.isOneToOne(index, host);
    return Touch.inBody(host).stream()
        .filter(touch -> walked.contains(touch.operand()))
        .map(Touch::index)
        .filter(suits)
        .findFirst();
  }

  /** A map over the axes of {@code host}, where {@code position} gives the map's point. */
  private static Loop embed(Loop map, Loop host, Index position) {
    return map.reindex(host.extents(), host.parallelRank(), position.unflatten(map.extents()));
  }

  /**
   * Two bodies as one, over the axes of {@code host}, unless the second reads something of the
   * first that is not at hand.
   *
   * @param afterwards whether the second runs once the first's reductions are done
   */
  private static Optional<Loop> combine(Loop host, Loop first, Loop second, boolean afterwards) {
    BodyBuilder body = new BodyBuilder();
    BodyCopy one = new BodyCopy(first.body(), first.roots(), Index::of, body::add);
    List<Store> stores = new ArrayList<>(first.stores().stream().map(one::of).toList());
    List<Store> results = new ArrayList<>(first.results().stream().map(one::of).toList());
    List<Reduction> reductions = new ArrayList<>(first.reductions().stream().map(one::of).toList());

    Map<Touch, NodeValue> atHand = new HashMap<>();
    (afterwards ? results : stores).forEach(store -> atHand.put(Touch.of(store), store.value()));
    BodyCopy two =
        new BodyCopy(
            second.body(),
            second.roots(),
            Index::of,
            node ->
                switch (node) {
                  case Node.Load load ->
                      requireNonNullElseGet(atHand.get(Touch.of(load)), () -> body.add(load));
                  case Node.Reduced reduced ->
                      body.add(
                          new Node.Reduced(
                              reduced.type(),
                              reduced.reduction() + first.reductions().size(),
                              reduced.position()));
                  default -> body.add(node);
                });
    second.stores().stream().map(two::of).forEach(afterwards ? results::add : stores::add);
    second.results().stream().map(two::of).forEach(results::add);
    second.reductions().stream().map(two::of).forEach(reductions::add);

    Loop merged =
        new Loop(host.extents(), host.parallelRank(), body.build(), stores, reductions, results);
    Set<Integer> written = new HashSet<>(first.writes().stream().map(Store::operand).toList());
    boolean valid =
        merged.loads().stream().noneMatch(load -> written.contains(load.operand()))
            && reductions.stream()
                .flatMap(reduction -> reduction.initial().stream())
                .allMatch(initial -> dependsOnNoAxis(merged, initial));
    boolean divides =
        divisions(merged) > 0
            && divisions(LoopAxes.simplify(merged, 0)) > divisions(LoopAxes.simplify(host, 0))
            && merged.points() > 1024;
    return valid && !divides ? Optional.of(merged) : Optional.empty();
  }

  private static boolean dependsOnNoAxis(Loop loop, NodeValue value) {
    return loop.body().needed(List.of(value)).stream()
        .mapToObj(loop.body().nodes()::get)
        .noneMatch(
            node ->
                node instanceof Node.Reduced
                    || (node instanceof Node.Indexed indexed && !indexed.index().isConstant()));
  }

  private static int divisions(Loop loop) {
    return loop.indices().stream().mapToInt(Index::divisions).sum();
  }

  private static boolean isReorderable(Loop loop) {
    return loop.reductions().stream().allMatch(Reduction::reorderable);
  }
}
