package dev.millrace.compiler.fuse;

import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Pipeline;
import dev.millrace.compiler.plan.Target;
import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.OperandTable;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.LongStream;

/**
 * Makes a {@link Pipeline} of kernels that hand each other more than a cache holds.
 *
 * <pre>
 * s = gemm(q, k)              for each head h:
 * p = softmax rows of s   =>    s = gemm(q[h], k[h]); p = softmax rows of s
 * o = gemm(p, v)                o[h] = gemm(p, v[h])
 * </pre>
 */
public final class Pipelining implements Clustering.Rule<Pipelining.Chain> {
  private static final int MAX_STAGES = 32;
  private static final long MAX_PARTS = 4096;
  private static final long MIN_HANDED_BYTES = 128 << 10;
  private static final long MIN_PART_BYTES = 16 << 10;

  /**
   * A part's share of one buffer should fit L2 beside the others. Up to the most, it still gains.
   */
  private static final long WANTED_PART_BYTES = 128 << 10;

  private static final long MAX_PART_BYTES = 2 << 20;

  /**
   * Kernels that can all be cut into any of some numbers of parts.
   *
   * @param largestBytes the largest buffer that one of them hands to another
   */
  record Chain(List<Task.Kernel> stages, List<Long> partCounts, long largestBytes) {}

  private final Target target;
  private final IdentityHashMap<Task.Kernel, Map<Long, Optional<Part>>> parts =
      new IdentityHashMap<>();

  private Pipelining(Target target) {
    this.target = target;
  }

  public static Block apply(Block block, Target target) {
    return target.leastParts() == 0 ? block : Clustering.apply(block, new Pipelining(target));
  }

  @Override
  public boolean accepts(Task.Kernel kernel) {
    return kernel.updates().isEmpty()
        && kernel.operands().stream().anyMatch(buffer -> buffer.bytes() >= MIN_HANDED_BYTES);
  }

  @Override
  public Chain start(Task.Kernel kernel) {
    return new Chain(List.of(kernel), List.of(), 0);
  }

  @Override
  public Optional<Chain> join(Chain chain, Task.Kernel later) {
    Set<TaskBuffer> handed = new HashSet<>(later.operands());
    handed.retainAll(chain.stages().stream().flatMap(stage -> stage.writes().stream()).toList());
    long bytes = handed.stream().mapToLong(TaskBuffer::bytes).max().orElse(0);
    if (bytes < MIN_HANDED_BYTES || chain.stages().size() == MAX_STAGES) {
      return Optional.empty();
    }
    List<Task.Kernel> stages = new ArrayList<>(chain.stages());
    stages.add(later);
    long largest = Math.max(bytes, chain.largestBytes());
    List<Long> counts =
        (chain.stages().size() == 1 ? partCounts(bytes) : chain.partCounts())
            .stream()
                .filter(
                    count ->
                        largest / count <= MAX_PART_BYTES
                            && stages.stream()
                                .allMatch(stage -> keepsToItsPart(stage, count, handed)))
                .toList();
    return counts.isEmpty() ? Optional.empty() : Optional.of(new Chain(stages, counts, largest));
  }

  /** The counts that divide a buffer, and keep all threads busy until near the end. */
  private List<Long> partCounts(long bytes) {
    long least = target.leastParts();
    return LongStream.rangeClosed(least, Math.min(MAX_PARTS, bytes / MIN_PART_BYTES))
        .filter(count -> bytes % count == 0 && (2 * count % least == 0 || count >= 4 * least))
        .boxed()
        .toList();
  }

  @Override
  public Task finish(Chain chain, Predicate<TaskBuffer> neededOutside) {
    List<Task.Kernel> kernels = chain.stages();
    if (kernels.size() == 1) {
      return kernels.getFirst();
    }
    long count =
        chain.partCounts().stream()
            .filter(n -> chain.largestBytes() / n <= WANTED_PART_BYTES)
            .findFirst()
            .orElse(chain.partCounts().getLast());
    Set<TaskBuffer> read =
        new HashSet<>(kernels.stream().flatMap(kernel -> kernel.reads().stream()).toList());
    List<TaskBuffer> written =
        kernels.stream().flatMap(kernel -> kernel.writes().stream()).toList();
    List<TaskBuffer> temporaries =
        written.stream().filter(read::contains).filter(neededOutside.negate()).toList();
    OperandTable table = new OperandTable();
    kernels.stream()
        .flatMap(kernel -> kernel.operands().stream())
        .filter(buffer -> !temporaries.contains(buffer))
        .forEach(table::number);
    List<TaskBuffer> operands = table.buffers();
    temporaries.forEach(table::number);
    List<Pipeline.Stage> stages = new ArrayList<>();
    for (Task.Kernel kernel : kernels) {
      Part part = part(kernel, count).orElseThrow();
      List<Pipeline.Window> windows = new ArrayList<>();
      for (TaskBuffer buffer : kernel.operands()) {
        Index offset = offset(kernel, part, windows.size());
        windows.add(
            new Pipeline.Window(
                table.number(buffer),
                temporaries.contains(buffer) ? Index.of(offset.constant()) : offset));
      }
      stages.add(new Pipeline.Stage(part.operation(), List.copyOf(windows)));
    }
    Pipeline pipeline =
        new Pipeline(
            count,
            List.copyOf(stages),
            operands.size(),
            temporaries.stream().map(buffer -> buffer.bytes() / count).toList());
    return Task.Kernel.of(
        pipeline,
        operands,
        written.stream().filter(operands::contains).toList(),
        kernels.stream().flatMap(kernel -> kernel.sources().stream()).toList());
  }

  /**
   * Whether a kernel can be cut so that part p touches only the p-th share of the given buffers.
   */
  private boolean keepsToItsPart(Task.Kernel kernel, long count, Set<TaskBuffer> buffers) {
    Part part = part(kernel, count).orElse(null);
    for (int i = 0; part != null && i < kernel.operands().size(); i++) {
      TaskBuffer buffer = kernel.operands().get(i);
      long share = buffer.bytes() / count;
      Index offset = offset(kernel, part, i);
      Index wanted = Index.of(new Index.Axis(0, count)).times(share).plus(offset.constant());
      if (buffers.contains(buffer)
          && !(offset.equals(wanted) && offset.constant() + part.extent(i).bytes() <= share)) {
        return false;
      }
    }
    return part != null;
  }

  private static Index offset(Task.Kernel kernel, Part part, int operand) {
    return part.extent(operand).offset().plus(kernel.offsets().getOrDefault(operand, 0L));
  }

  private Optional<Part> part(Task.Kernel kernel, long count) {
    return parts
        .computeIfAbsent(kernel, _ -> new HashMap<>())
        .computeIfAbsent(count, _ -> Part.of(kernel.operation(), count));
  }
}
