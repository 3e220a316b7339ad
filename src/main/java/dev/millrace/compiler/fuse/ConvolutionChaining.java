package dev.millrace.compiler.fuse;

import dev.millrace.compiler.kernel.Convolution;
import dev.millrace.compiler.kernel.ConvolutionChain;
import dev.millrace.compiler.kernel.FusedProduct;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.ProductOperation;
import dev.millrace.compiler.plan.Target;
import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.OperandTable;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * Makes a {@link ConvolutionChain} of convolutions whose images are large and whose kernels are
 * small, such as the pointwise and depthwise layers of an inverted residual block.
 */
public final class ConvolutionChaining implements Clustering.Rule<List<Task.Kernel>> {
  /** Each thread reads all kernels for every line, so they must stay in its cache. */
  private static final long MAX_KERNEL_BYTES = 512 << 10;

  private static final long MIN_IMAGE_BYTES = 128 << 10;

  /** A thread computes the lines at the edges of its share again, so the share must be larger. */
  private static final int MIN_LINES_PER_PART = 3;

  private static final int MAX_REPEATED_LINES = 6;
  private static final int MAX_LINKS = 16;

  private final Target target;
  private final Map<TaskBuffer, Integer> reads = new HashMap<>();

  private ConvolutionChaining(Block entry, Target target) {
    this.target = target;
    for (Block block : entry.withNested()) {
      block.results().forEach(buffer -> reads.merge(buffer, 1, Integer::sum));
      for (Task task : block.tasks()) {
        task.reads().forEach(buffer -> reads.merge(buffer, 1, Integer::sum));
      }
    }
  }

  public static Block apply(Block block, Target target) {
    return target.tiles().isEmpty()
        ? block
        : Clustering.apply(block, new ConvolutionChaining(block, target));
  }

  @Override
  public boolean accepts(Task.Kernel kernel) {
    return link(kernel, List.of())
        .map(ConvolutionChain.Link::convolution)
        .filter(it -> it.runsByLines() && it.winograd().isEmpty())
        .isPresent();
  }

  @Override
  public List<Task.Kernel> start(Task.Kernel kernel) {
    return List.of(kernel);
  }

  @Override
  public Optional<List<Task.Kernel>> join(List<Task.Kernel> chain, Task.Kernel later) {
    TaskBuffer image = chain.getLast().operands().get(ProductOperation.SUMS);
    Convolution before = convolution(chain.getLast());
    Convolution after = convolution(later);
    List<Task.Kernel> longer = new ArrayList<>(chain);
    longer.add(later);
    boolean joins =
        later.operands().getFirst().equals(image)
            && longer.size() <= MAX_LINKS
            && longer.stream()
                    .skip(1)
                    .mapToLong(it -> Convolution.overlap(convolution(it).window().getFirst()))
                    .sum()
                <= MAX_REPEATED_LINES
            && reads.getOrDefault(image, 0) == 1
            && before.outputSizes().equals(after.inputSizes())
            && before.outputFeatures() == after.inputFeatures()
            && image.bytes() >= MIN_IMAGE_BYTES
            && after.batch() * after.outputSizes().getFirst()
                >= MIN_LINES_PER_PART * target.leastParts()
            && longer.stream().mapToLong(it -> convolution(it).kernelBytes()).sum()
                <= MAX_KERNEL_BYTES;
    return joins ? Optional.of(longer) : Optional.empty();
  }

  @Override
  public Task finish(List<Task.Kernel> chain, Predicate<TaskBuffer> neededOutside) {
    if (chain.size() == 1) {
      return chain.getFirst();
    }
    List<TaskBuffer> between =
        chain.subList(0, chain.size() - 1).stream().flatMap(it -> it.writes().stream()).toList();
    OperandTable table = new OperandTable();
    List<ConvolutionChain.Link> links = new ArrayList<>();
    for (Task.Kernel kernel : chain) {
      List<Integer> operands =
          kernel.operands().stream()
              .map(it -> between.contains(it) ? ConvolutionChain.BETWEEN : table.number(it))
              .toList();
      links.add(link(kernel, operands).orElseThrow());
    }
    return Task.Kernel.of(
        new ConvolutionChain(List.copyOf(links)),
        table.buffers(),
        chain.getLast().writes(),
        chain.stream().flatMap(kernel -> kernel.sources().stream()).toList());
  }

  private static Convolution convolution(Task.Kernel kernel) {
    return link(kernel, List.of()).orElseThrow().convolution();
  }

  private static Optional<ConvolutionChain.Link> link(Task.Kernel kernel, List<Integer> operands) {
    return switch (kernel.operation()) {
      case Convolution plain ->
          Optional.of(new ConvolutionChain.Link(plain, Optional.empty(), operands));
      case FusedProduct fused when fused.isInPlace() && fused.product() instanceof Convolution it ->
          Optional.of(new ConvolutionChain.Link(it, Optional.<Loop>of(fused.epilogue()), operands));
      default -> Optional.empty();
    };
  }
}
