package dev.millrace.compiler.pass.normalize;

import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.ConvolutionDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Gives every convolution the labels {@code b01f_01io->b01f}, at any rank, with no reversed window
 * and no batch groups.
 *
 * <pre>
 * y = convolution(x, w), dim_labels=bf01_oi01->bf01
 *   =>   y = transpose(convolution(transpose(x), transpose(w)), dim_labels=b01f_01io->b01f)
 * </pre>
 */
public final class ConvolutionNormalization {
  public static final Rule RULE =
      Rule.of("convolution-normalization", ConvolutionNormalization::rewrite, Opcode.CONVOLUTION);

  private ConvolutionNormalization() {}

  private static @Nullable Instruction rewrite(Instruction convolution, Builder builder) {
    Attributes.Convolution given = convolution.attributes(Attributes.Convolution.class);
    List<WindowDimension> window = given.window();
    Attributes.Convolution canonical =
        new Attributes.Convolution(
            window.stream().map(ConvolutionNormalization::forwards).toList(),
            channelsLast(window.size()),
            given.featureGroups() * given.batchGroups(),
            1,
            given.precision());
    if (canonical.equals(given)) {
      return null;
    }
    ConvolutionDimensions labels = given.dimensions();
    List<Integer> inputOrder =
        Axes.join(
            List.of(labels.inputBatch()), labels.inputSpatial(), List.of(labels.inputFeature()));
    List<Integer> kernelOrder =
        Axes.join(
            labels.kernelSpatial(),
            List.of(labels.kernelInputFeature(), labels.kernelOutputFeature()));
    List<Integer> outputOrder =
        Axes.join(
            List.of(labels.outputBatch()), labels.outputSpatial(), List.of(labels.outputFeature()));
    Instruction input = builder.transpose(convolution.operand(0), inputOrder);
    Instruction kernel =
        builder.reverse(
            builder.transpose(convolution.operand(1), kernelOrder),
            Axes.range(window.size()).stream().filter(d -> window.get(d).reversed()).toList());
    Instruction output =
        builder.make(
            Opcode.CONVOLUTION,
            Builder.resized(convolution, Axes.pick(sizesOf(convolution), outputOrder)),
            List.of(batchGroupsAsFeatures(input, given.batchGroups(), builder), kernel),
            canonical);
    return builder.transpose(output, Axes.inverse(outputOrder));
  }

  /** From {@code [groups * batch, ..., features]} to {@code [batch, ..., groups * features]}. */
  private static Instruction batchGroupsAsFeatures(
      Instruction input, long groups, Builder builder) {
    if (groups == 1) {
      return input;
    }
    List<Long> sizes = sizesOf(input);
    int rank = sizes.size();
    long batch = sizes.getFirst() / groups;
    Instruction split = builder.reshape(input, Axes.splice(sizes, 0, List.of(groups, batch)));
    Instruction moved = builder.transpose(split, Axes.join(Axes.range(1, rank), List.of(0, rank)));
    return builder.reshape(
        moved,
        Axes.join(List.of(batch), sizes.subList(1, rank - 1), List.of(groups * sizes.getLast())));
  }

  private static ConvolutionDimensions channelsLast(int spatial) {
    List<Integer> image = Axes.range(1, spatial + 1);
    return new ConvolutionDimensions(
        0, spatial + 1, image, spatial, spatial + 1, Axes.range(spatial), 0, spatial + 1, image);
  }

  private static WindowDimension forwards(WindowDimension w) {
    return new WindowDimension(
        w.size(), w.stride(), w.padLow(), w.padHigh(), w.baseDilation(), w.windowDilation(), false);
  }
}
