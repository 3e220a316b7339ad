package dev.millrace.compiler.fuse;

import dev.millrace.compiler.kernel.FusedProduct;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.ProductOperation;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.compiler.plan.Target;
import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.OperandTable;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Instruction;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * Makes a {@link FusedProduct} of a product and a loop that maps its result.
 *
 * <pre>
 * s = gemm(x, w)
 * for i, j: y[i,j] = max(s[i,j] + b[j], 0)   =>   y = gemm(x, w), then max(y[i,j] + b[j], 0)
 * </pre>
 */
public final class EpilogueFusion implements Clustering.Rule<EpilogueFusion.Pair> {
  /** A kernel, and the loop over {@code [rows, columns]} that follows it if it is a product. */
  record Pair(Task.Kernel first, Optional<Task.Kernel> epilogue) {}

  private EpilogueFusion() {}

  public static Block apply(Block block, Target target) {
    return target.tiles().isEmpty() ? block : Clustering.apply(block, new EpilogueFusion());
  }

  @Override
  public boolean accepts(Task.Kernel kernel) {
    return switch (kernel.operation()) {
      case ProductOperation _ -> true;
      case Loop loop -> loop.reductions().isEmpty() && Clustering.Rule.super.accepts(kernel);
      default -> false;
    };
  }

  @Override
  public Pair start(Task.Kernel kernel) {
    return new Pair(kernel, Optional.empty());
  }

  @Override
  public Optional<Pair> join(Pair pair, Task.Kernel later) {
    if (!(pair.first().operation() instanceof ProductOperation product)
        || pair.epilogue().isPresent()
        || !(later.operation() instanceof Loop loop)) {
      return Optional.empty();
    }
    TaskBuffer sums = pair.first().operands().get(ProductOperation.SUMS);
    if (!later.operands().contains(sums) || loop.points() != sums.shape().elementCount()) {
      return Optional.empty();
    }
    List<Long> extents = List.of(loop.points() / product.columns(), product.columns());
    Index position = Index.flatten(Index.axes(extents), extents);
    Loop byRows = loop.reindex(extents, 2, position.unflatten(loop.extents()));
    Touch own =
        new Touch(later.operands().indexOf(sums), Storage.of(sums.shape().type()), position);
    return walksEachOperandOneWay(byRows, own)
        ? Optional.of(new Pair(pair.first(), Optional.of(later.withOperation(byRows))))
        : Optional.empty();
  }

  private static boolean walksEachOperandOneWay(Loop loop, Touch sums) {
    Map<Integer, Touch> ways = new HashMap<>(Map.of(sums.operand(), sums));
    return loop.body().nodes().stream()
            .allMatch(
                node ->
                    !(node instanceof Node.Indexed)
                        || (node instanceof Node.Load load && !load.mayStray()))
        && loop.stores().stream().allMatch(store -> store.index().equals(sums.index()))
        && Touch.inBody(loop).stream()
            .allMatch(
                touch ->
                    touch.index().isAffine()
                        && touch.index().stride(0) >= 0
                        && (touch.index().stride(1) == 0 || touch.index().stride(1) == 1)
                        && ways.computeIfAbsent(touch.operand(), _ -> touch).equals(touch));
  }

  @Override
  public Task finish(Pair pair, Predicate<TaskBuffer> neededOutside) {
    Task.Kernel product = pair.first();
    if (pair.epilogue().isEmpty()) {
      return product;
    }
    Task.Kernel later = pair.epilogue().get();
    Loop loop = (Loop) later.operation();
    TaskBuffer sums = product.operands().get(ProductOperation.SUMS);
    Store first = loop.stores().getFirst();
    boolean inPlace =
        loop.stores().size() == 1
            && first.storage() == Storage.of(sums.shape().type())
            && !neededOutside.test(sums);
    TaskBuffer home = inPlace ? later.operands().get(first.operand()) : sums;

    // The product's operands keep their places, even where one buffer is in two of them.
    OperandTable table = new OperandTable();
    List<TaskBuffer> operands = new ArrayList<>(product.operands());
    operands.set(ProductOperation.SUMS, home);
    for (int i = 0; i < operands.size(); i++) {
      table.number(i == ProductOperation.SUMS ? home : home.twin());
    }
    Loop epilogue =
        table.adopt(
            loop, later.operands().stream().map(it -> it.equals(sums) ? home : it).toList());
    operands.addAll(table.buffers().subList(operands.size(), table.buffers().size()));

    List<TaskBuffer> writes = new ArrayList<>(inPlace ? List.of() : List.of(sums));
    writes.addAll(later.writes());
    List<Instruction> sources = new ArrayList<>(product.sources());
    sources.addAll(later.sources());
    return new Task.Kernel(
        new FusedProduct((ProductOperation) product.operation(), epilogue),
        List.copyOf(operands),
        product.offsets(),
        List.copyOf(writes),
        Map.of(),
        sources);
  }
}
