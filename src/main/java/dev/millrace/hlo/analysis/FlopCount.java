package dev.millrace.hlo.analysis;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.tensor.ArrayShape;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Counts arithmetic: one for each elementwise result, and two for each term of a product. */
public final class FlopCount {
  private final Map<Computation, Double> counts = new HashMap<>();

  private FlopCount() {}

  /** The operations of one run. A loop of unknown length counts as one step. */
  public static long of(HloModule module) {
    FlopCount flops = new FlopCount();
    for (Computation computation : module.computations()) {
      flops.counts.put(
          computation, computation.instructions().stream().mapToDouble(flops::of).sum());
    }
    return (long) flops.of(module.entry());
  }

  private double of(Computation computation) {
    return counts.getOrDefault(computation, 0.0);
  }

  private double of(Instruction instruction) {
    return switch (instruction.attributes()) {
      case Attributes.Dot dot ->
          2
              * elements(instruction)
              * product(
                  dot.lhsContracting().stream()
                      .map(instruction.operand(0).arrayShape()::dimension)
                      .toList());
      case Attributes.Convolution convolution ->
          2
              * elements(instruction)
              * taps(convolution.window())
              * (double)
                  instruction
                      .operand(1)
                      .arrayShape()
                      .dimension(convolution.dimensions().kernelInputFeature());
      case Attributes.Reduce reduce -> elements(instruction.operand(0)) * of(reduce.reducer());
      case Attributes.ReduceWindow window ->
          elements(instruction) * taps(window.window()) * of(window.reducer());
      case Attributes.Scatter scatter ->
          elements(instruction.operands().getLast()) * of(scatter.combiner());
      case Attributes.While loop ->
          (double) TripCount.of(instruction).orElse(1) * (of(loop.condition()) + of(loop.body()));
      case Attributes.Conditional conditional ->
          conditional.branches().stream().mapToDouble(this::of).max().orElse(0);
      case Attributes.Call call -> of(call.callee());
      case Attributes.Fusion fusion -> of(fusion.callee());
      default -> instruction.opcode().isElementwise() ? elements(instruction) : 0;
    };
  }

  private static double elements(Instruction instruction) {
    return (double)
        instruction.shape().leaves().stream()
            .mapToLong(ArrayShape::elementCount)
            .findFirst()
            .orElse(0);
  }

  private static double taps(List<WindowDimension> window) {
    return product(window.stream().map(WindowDimension::size).toList());
  }

  private static double product(List<Long> sizes) {
    return sizes.stream().mapToDouble(Long::doubleValue).reduce(1, (a, b) -> a * b);
  }
}
