package dev.millrace.runtime.profile;

import dev.millrace.compiler.kernel.Body;
import dev.millrace.compiler.kernel.ConvolutionChain;
import dev.millrace.compiler.kernel.FusedProduct;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.Operation;
import dev.millrace.compiler.kernel.Pipeline;
import dev.millrace.compiler.kernel.ProductOperation;
import dev.millrace.compiler.kernel.RowGroup;
import dev.millrace.compiler.kernel.Scatter;
import dev.millrace.compiler.kernel.Sort;
import dev.millrace.compiler.plan.Slot;
import dev.millrace.compiler.plan.Step;
import dev.millrace.status.Profile;
import java.util.List;

/** What a profile says of one kernel, apart from its time. Equality is identity. */
public final class KernelProbe {
  private final Step.Launch launch;
  private final String name;

  public KernelProbe(Step.Launch launch) {
    this.launch = launch;
    name = launch.name();
  }

  public String name() {
    return name;
  }

  Profile.KernelTime over(long launches, long nanos) {
    double bytes = (double) launch.operands().stream().distinct().mapToLong(Slot::bytes).sum();
    double flops = flops(launch.operation());
    return new Profile.KernelTime(
        name,
        launch.origin().main(),
        launch.origin().lines(),
        launches,
        nanos / 1e6,
        flops * (double) launches,
        bytes * (double) launches);
  }

  private static double flops(Operation operation) {
    return switch (operation) {
      case Loop it -> product(it.extents()) * (arithmetic(it.body()) + it.reductions().size());
      case RowGroup it -> it.stages().stream().mapToDouble(KernelProbe::flops).sum();
      case Scatter it -> product(it.extents()) * (arithmetic(it.body()) + it.updates().size());
      case ProductOperation it -> 2 * it.multiplications();
      case FusedProduct it -> flops(it.product()) + flops(it.epilogue());
      case ConvolutionChain it ->
          it.links().stream().mapToDouble(link -> flops(link.operation())).sum();
      case Pipeline it ->
          (double) it.parts()
              * it.stages().stream().mapToDouble(stage -> flops(stage.operation())).sum();
      case Sort _ -> 0;
    };
  }

  private static double arithmetic(Body body) {
    return (double) body.nodes().stream().filter(Node.Apply.class::isInstance).count();
  }

  private static double product(List<Long> sizes) {
    return sizes.stream().mapToDouble(Long::doubleValue).reduce(1, (a, b) -> a * b);
  }
}
