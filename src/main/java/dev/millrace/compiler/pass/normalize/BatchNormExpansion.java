package dev.millrace.compiler.pass.normalize;

import static dev.millrace.hlo.Opcode.ADD;
import static dev.millrace.hlo.Opcode.DIVIDE;
import static dev.millrace.hlo.Opcode.MULTIPLY;
import static dev.millrace.hlo.Opcode.RSQRT;
import static dev.millrace.hlo.Opcode.SUBTRACT;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.List;

/**
 * Writes the three batch norm opcodes as sums and elementwise arithmetic, in f32 at least.
 *
 * <pre>
 * y = batch-norm-inference(x, scale, offset, mean, variance)
 *   =>   y = (x - mean) * (scale * rsqrt(variance + epsilon)) + offset
 * </pre>
 */
public final class BatchNormExpansion {
  public static final Rule RULE =
      Rule.of(
          "batch-norm-expansion",
          (norm, builder) -> expand(norm, false, builder),
          Opcode.BATCH_NORM_GRAD,
          Opcode.BATCH_NORM_INFERENCE,
          Opcode.BATCH_NORM_TRAINING);

  /** For a module with dynamic dimensions, whose means divide by what a run counts. */
  public static final Rule WITH_ACTUAL_SIZES =
      Rule.of(
          "dynamic-batch-norm-expansion",
          (norm, builder) -> expand(norm, true, builder),
          Opcode.BATCH_NORM_GRAD,
          Opcode.BATCH_NORM_TRAINING);

  private final Builder builder;
  private final Attributes.BatchNorm attributes;
  private final List<Instruction> operands;
  private final Instruction input;
  private final boolean dynamic;

  private BatchNormExpansion(
      Instruction norm, Attributes.BatchNorm attributes, boolean dynamic, Builder builder) {
    boolean wide = norm.operand(0).arrayShape().type() == ElementType.F64;
    ElementType type = wide ? ElementType.F64 : ElementType.F32;
    this.builder = builder;
    this.dynamic = dynamic;
    this.attributes = attributes;
    this.operands = norm.operands().stream().map(o -> builder.convert(o, type)).toList();
    this.input = operands.getFirst();
  }

  private static Instruction expand(Instruction norm, boolean dynamic, Builder builder) {
    Attributes.BatchNorm attributes = norm.attributes(Attributes.BatchNorm.class);
    BatchNormExpansion expansion = new BatchNormExpansion(norm, attributes, dynamic, builder);
    List<Instruction> results =
        switch (norm.opcode()) {
          case BATCH_NORM_INFERENCE -> expansion.inference();
          case BATCH_NORM_TRAINING -> expansion.training();
          default -> expansion.gradient();
        };
    List<ArrayShape> shapes = norm.shape().leaves();
    return builder.pack(
        norm.shape(),
        Axes.range(shapes.size()).stream()
            .map(i -> builder.convert(results.get(i), shapes.get(i).type()))
            .toList());
  }

  private List<Instruction> inference() {
    return List.of(normalize(centre(operands.get(3)), operands.get(4)));
  }

  private List<Instruction> training() {
    Instruction mean = perElement(total(input));
    Instruction centred = centre(mean);
    Instruction variance = perElement(total(times(centred, centred)));
    return List.of(normalize(centred, variance), mean, variance);
  }

  private List<Instruction> gradient() {
    Instruction inverseDeviation = inverseDeviation(operands.get(3));
    Instruction normalized = times(centre(operands.get(2)), spread(inverseDeviation));
    Instruction upstream = operands.get(4);
    Instruction ofOffset = total(upstream);
    Instruction ofScale = total(times(upstream, normalized));
    Instruction residual =
        builder.apply(
            SUBTRACT,
            builder.apply(SUBTRACT, upstream, spread(perElement(ofOffset))),
            times(normalized, spread(perElement(ofScale))));
    Instruction ofInput = times(residual, spread(times(operands.get(1), inverseDeviation)));
    return List.of(ofInput, ofScale, ofOffset);
  }

  private Instruction normalize(Instruction centred, Instruction variance) {
    Instruction factor = times(operands.get(1), inverseDeviation(variance));
    return builder.apply(ADD, times(centred, spread(factor)), spread(operands.get(2)));
  }

  private Instruction centre(Instruction mean) {
    return builder.apply(SUBTRACT, input, spread(mean));
  }

  private Instruction inverseDeviation(Instruction variance) {
    Instruction epsilon = builder.filledWithReal(variance.arrayShape(), attributes.epsilon());
    return builder.apply(RSQRT, builder.apply(ADD, variance, epsilon));
  }

  private Instruction total(Instruction values) {
    return builder.sum(values, otherDimensions());
  }

  private Instruction perElement(Instruction total) {
    return builder.apply(DIVIDE, total, builder.splat(count(), Builder.sizesOf(total)));
  }

  private Instruction count() {
    ArrayShape scalar = ArrayShape.of(input.arrayShape().type());
    if (!dynamic) {
      return builder.filledWithReal(
          scalar, (double) Axes.product(Axes.pick(Builder.sizesOf(input), otherDimensions())));
    }
    Instruction count = builder.filledWithReal(scalar, 1);
    for (int dimension : otherDimensions()) {
      Instruction size =
          builder.make(
              Opcode.GET_DIMENSION_SIZE,
              ArrayShape.of(ElementType.S32),
              List.of(input),
              new Attributes.Dimension(dimension));
      count = times(count, builder.convert(size, scalar.type()));
    }
    return count;
  }

  private List<Integer> otherDimensions() {
    return Axes.except(input.arrayShape().rank(), List.of(attributes.featureIndex()));
  }

  private Instruction spread(Instruction perFeature) {
    return builder.broadcast(
        perFeature, Builder.sizesOf(input), List.of(attributes.featureIndex()));
  }

  private Instruction times(Instruction left, Instruction right) {
    return builder.apply(MULTIPLY, left, right);
  }
}
