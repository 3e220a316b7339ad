package dev.millrace.backend.cuda.codegen;

import dev.millrace.compiler.kernel.ConvolutionChain;
import dev.millrace.compiler.kernel.FusedProduct;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Pipeline;
import dev.millrace.compiler.kernel.ProductOperation;
import dev.millrace.compiler.kernel.Reduction;
import dev.millrace.compiler.kernel.RowGroup;
import dev.millrace.compiler.kernel.Scatter;
import dev.millrace.compiler.kernel.Sort;
import dev.millrace.compiler.plan.Slot;
import dev.millrace.compiler.plan.Step;
import java.util.List;

/**
 * What it would take for a single block to run some steps.
 *
 * @param stages the barriers that one run passes, which is what its time mostly depends on
 * @param size a measure of the code and of the kernel's parameters
 * @param points the most points of any one loop
 */
record Footprint(double stages, long size, long points) {
  static final Footprint NONE = new Footprint(0, 0, 0);
  private static final Footprint TOO_LARGE = new Footprint(1, Integer.MAX_VALUE, 0);

  /** A launch runs for some milliseconds at most, so that the host can cancel between two. */
  static final int MAX_STAGES = 1 << 15;

  private static final int MAX_SIZE = 4000;
  private static final int OPERAND_SIZE = 10;
  private static final int MAX_POINTS = 4096;
  private static final int MAX_WORK = 1 << 17;
  private static final int MAX_ORDERED_POINTS = 256;

  static Footprint of(List<Step> steps) {
    Footprint sum = NONE;
    for (int n = 0; n < steps.size() && sum.fits(); n++) {
      sum = sum.plus(of(steps.get(n)));
    }
    return sum;
  }

  static Footprint of(Step step) {
    return switch (step) {
      case Step.Launch launch ->
          of(launch).plus(new Footprint(0, (long) OPERAND_SIZE * launch.operands().size(), 0));
      case Step.Copy(var _, Slot from, Slot _) ->
          from.bytes() > MAX_POINTS * 4
              ? TOO_LARGE
              : new Footprint(1, 2 * OPERAND_SIZE, from.bytes() / 4);
      case Step.Repeat(long count, List<Step> body) -> {
        Footprint once = of(body);
        yield new Footprint(Math.max(1, once.stages) * count, once.size, once.points);
      }
      case Step.Conditional conditional ->
          conditional.branches().stream()
              .map(Footprint::of)
              .reduce(new Footprint(1, OPERAND_SIZE, 1), Footprint::plus);
      default -> TOO_LARGE;
    };
  }

  private static Footprint of(Step.Launch launch) {
    return switch (launch.operation()) {
      case Pipeline _ -> throw new IllegalArgumentException("this target asks for no pipelines");
      case Loop loop -> of(loop);
      case RowGroup group ->
          new RowKernel(group).temporaryBytesWithin(ThreadTiling.MAX_THREADS)
                  > BlockKernel.MAX_TEMPORARY_BYTES
              ? TOO_LARGE
              : group.stages().stream().map(Footprint::of).reduce(NONE, Footprint::plus);
      case Scatter scatter ->
          new ScatterKernels(scatter).isWalked()
              ? of(Loop.map(scatter.extents(), scatter.body(), scatter.updates()))
              : TOO_LARGE;
      case ProductOperation _, FusedProduct _, ConvolutionChain _, Sort _ -> TOO_LARGE;
    };
  }

  private static Footprint of(Loop loop) {
    boolean longChain =
        ThreadTiling.reducedPoints(loop) > MAX_ORDERED_POINTS
            && !loop.reductions().stream().allMatch(Reduction::reorderable);
    return loop.points() > MAX_POINTS || LoopKernels.work(loop) > MAX_WORK || longChain
        ? TOO_LARGE
        : new Footprint(
            1, loop.body().nodes().size() + 20L * loop.reductions().size(), loop.points());
  }

  Footprint plus(Footprint other) {
    return new Footprint(stages + other.stages, size + other.size, Math.max(points, other.points));
  }

  boolean fits() {
    return size <= MAX_SIZE && stages <= MAX_STAGES;
  }
}
