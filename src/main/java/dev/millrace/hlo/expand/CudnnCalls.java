package dev.millrace.hlo.expand;

import static dev.millrace.hlo.Attributes.Compare.Direction.GT;
import static dev.millrace.hlo.Opcode.ADD;
import static dev.millrace.hlo.Opcode.CLAMP;
import static dev.millrace.hlo.Opcode.CONVOLUTION;
import static dev.millrace.hlo.Opcode.EXPONENTIAL_MINUS_ONE;
import static dev.millrace.hlo.Opcode.LOGISTIC;
import static dev.millrace.hlo.Opcode.MAXIMUM;
import static dev.millrace.hlo.Opcode.ROUND_NEAREST_EVEN;
import static dev.millrace.hlo.Opcode.SELECT;
import static dev.millrace.hlo.Opcode.TANH;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.ConvolutionDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/**
 * The cuDNN convolutions of a GPU dump. The window and the labels of a backward call are those of
 * the forward convolution whose gradient it gives.
 */
final class CudnnCalls {
  private static final Set<String> KEYS =
      Set.of(
          "activation_mode",
          "algorithm",
          "conv_result_scale",
          "leakyrelu_alpha",
          "side_input_scale",
          "tensor_ops_enabled");
  private static final List<String> ACTIVATIONS =
      List.of(
          "kNone",
          "kSigmoid",
          "kRelu",
          "kRelu6",
          "kReluX",
          "kTanh",
          "kBandPass",
          "kElu",
          "kLeakyRelu");

  private final Written w;
  private final Builder b;
  private final Attributes.Convolution forward;
  private final ConvolutionDimensions labels;
  private final LibraryConfig config;
  private final ElementType working;

  private CudnnCalls(Written written, Desugaring.Call call) {
    this.w = written;
    this.b = written.builder();
    this.forward =
        call.convolution()
            .orElseThrow(() -> w.refusal(Fault.HLO_INVALID, "expected the attribute dim_labels"));
    this.labels = forward.dimensions();
    this.config = LibraryConfig.of(w, call, "cudnn_conv_backend_config", KEYS);
    this.working = w.result(0).type() == ElementType.F64 ? ElementType.F64 : ElementType.F32;
  }

  /** For the calls that fuse nothing into their convolution. */
  private static CudnnCalls plain(Written w, Desugaring.Call call) {
    CudnnCalls cudnn = new CudnnCalls(w, call);
    w.require(
        cudnn.config.choice("activation_mode", ACTIVATIONS).equals("kNone")
            && cudnn.config.number("side_input_scale", 0) == 0,
        "it takes neither an activation nor a side input");
    return cudnn;
  }

  static Instruction forward(Written w, Desugaring.Call call) {
    CudnnCalls cudnn = plain(w, call);
    List<Instruction> operands = w.arrays(2, 2);
    return cudnn.finish(cudnn.convolve(cudnn.forward, operands.get(0), operands.get(1)));
  }

  /** {@code activation(scale * convolution + sideScale * side + bias)}. */
  static Instruction biasActivationForward(Written w, Desugaring.Call call) {
    Builder b = w.builder();
    CudnnCalls cudnn = new CudnnCalls(w, call);
    List<Instruction> operands = w.arrays(3, 4);
    Instruction value = cudnn.convolve(cudnn.forward, operands.get(0), operands.get(1));
    double sideScale = cudnn.config.number("side_input_scale", 0);
    if (sideScale != 0) {
      w.require(operands.size() == 4, "its side_input_scale calls for a fourth operand");
      value = b.apply(ADD, value, b.scaled(b.convert(operands.get(3), cudnn.working), sideScale));
    }
    Instruction bias = b.convert(operands.get(2), cudnn.working);
    List<Integer> along = List.of(cudnn.labels.outputFeature());
    return cudnn.finish(
        cudnn.activation(b.apply(ADD, value, b.broadcast(bias, sizesOf(value), along))));
  }

  /** Spreads the gradient out by the stride, and slides the reversed kernel over it. */
  static Instruction backwardInput(Written w, Desugaring.Call call) {
    CudnnCalls cudnn = plain(w, call);
    ConvolutionDimensions labels = cudnn.labels;
    Instruction gradient = w.arrays(2, 2).get(0);
    Instruction kernel = w.operands().get(1);
    cudnn.checkForward(w.result(0), kernel.arrayShape(), gradient.arrayShape());
    List<WindowDimension> window = new ArrayList<>();
    for (WindowDimension d : cudnn.forward.window()) {
      long input = w.result(0).dimension(labels.inputSpatial().get(window.size()));
      long output = gradient.arrayShape().dimension(labels.outputSpatial().get(window.size()));
      long low = (d.size() - 1) * d.windowDilation() - d.padLow();
      long high = input + d.padLow() - (output - 1) * d.stride() - 1;
      window.add(
          new WindowDimension(
              d.size(), 1, low, high, d.stride(), d.windowDilation(), !d.reversed()));
    }
    ConvolutionDimensions backward =
        new ConvolutionDimensions(
            labels.outputBatch(),
            labels.outputFeature(),
            labels.outputSpatial(),
            0,
            1,
            Axes.range(2, 2 + window.size()),
            labels.inputBatch(),
            labels.inputFeature(),
            labels.inputSpatial());
    Attributes.Convolution attributes =
        new Attributes.Convolution(
            List.copyOf(window),
            backward,
            cudnn.forward.featureGroups(),
            1,
            cudnn.forward.precision());
    return cudnn.finish(cudnn.convolve(attributes, gradient, cudnn.regrouped(kernel)));
  }

  /** Slides the gradient over the input, summing over the batch as if it were the features. */
  static Instruction backwardFilter(Written w, Desugaring.Call call) {
    CudnnCalls cudnn = plain(w, call);
    ConvolutionDimensions labels = cudnn.labels;
    Instruction input = w.arrays(2, 2).get(0);
    Instruction gradient = w.operands().get(1);
    cudnn.checkForward(input.arrayShape(), w.result(0), gradient.arrayShape());
    List<WindowDimension> window = new ArrayList<>();
    List<Integer> reversed = new ArrayList<>();
    for (WindowDimension d : cudnn.forward.window()) {
      int i = window.size();
      long size = input.arrayShape().dimension(labels.inputSpatial().get(i));
      long output = gradient.arrayShape().dimension(labels.outputSpatial().get(i));
      long reach = (d.size() - 1) * d.windowDilation() + (output - 1) * d.stride() + 1;
      window.add(
          new WindowDimension(
              output,
              d.windowDilation(),
              d.padLow(),
              reach - size - d.padLow(),
              1,
              d.stride(),
              false));
      if (d.reversed()) {
        reversed.add(labels.kernelSpatial().get(i));
      }
    }
    ConvolutionDimensions backward =
        new ConvolutionDimensions(
            labels.inputFeature(),
            labels.inputBatch(),
            labels.inputSpatial(),
            labels.outputBatch(),
            labels.outputFeature(),
            labels.outputSpatial(),
            labels.kernelInputFeature(),
            labels.kernelOutputFeature(),
            labels.kernelSpatial());
    Attributes.Convolution attributes =
        new Attributes.Convolution(
            List.copyOf(window),
            backward,
            1,
            cudnn.forward.featureGroups(),
            cudnn.forward.precision());
    Instruction filter = cudnn.convolve(attributes, input, gradient);
    return cudnn.finish(w.builder().reverse(filter, List.copyOf(reversed)));
  }

  private void checkForward(ArrayShape input, ArrayShape kernel, ArrayShape output) {
    w.require(
        forward.batchGroups() == 1
            && forward.window().stream().allMatch(d -> d.baseDilation() == 1),
        "it takes neither batch groups nor lhs_dilate");
    Computation probe =
        b.computation("forward", List.of(input, kernel), (c, p) -> c.make(CONVOLUTION, p, forward));
    List<Long> sizes = sizesOf(probe.root());
    w.require(
        sizes.equals(output.dimensions()),
        "the forward convolution gives dimensions " + sizes + ", not those of " + output);
  }

  /**
   * The kernel as [outputs of a group, all inputs, window], from [all outputs, inputs of a group].
   */
  private Instruction regrouped(Instruction kernel) {
    List<Integer> order =
        Axes.join(
            List.of(labels.kernelOutputFeature(), labels.kernelInputFeature()),
            labels.kernelSpatial());
    Instruction ordered = b.transpose(kernel, order);
    long groups = forward.featureGroups();
    long outputs = sizesOf(ordered).get(0) / groups;
    long inputs = sizesOf(ordered).get(1);
    List<Long> result = new ArrayList<>(sizesOf(ordered));
    result.set(0, outputs);
    result.set(1, groups * inputs);
    long window = Axes.product(result.subList(2, result.size()));
    Instruction split = b.reshape(ordered, List.of(groups, outputs, inputs * window));
    return b.reshape(b.transpose(split, List.of(1, 0, 2)), result);
  }

  private Instruction convolve(Attributes attributes, Instruction lhs, Instruction rhs) {
    ElementType sums = lhs.arrayShape().type().isFloat() ? working : ElementType.S32;
    Instruction value =
        b.convert(b.product(CONVOLUTION, List.of(lhs, rhs), attributes, sums), working);
    return b.scaled(value, config.number("conv_result_scale", 1));
  }

  private Instruction activation(Instruction x) {
    Instruction zero = b.filledWithReal(x.arrayShape(), 0);
    String mode = config.choice("activation_mode", ACTIVATIONS);
    return switch (mode) {
      case "kNone" -> x;
      case "kSigmoid" -> b.apply(LOGISTIC, x);
      case "kRelu" -> b.apply(MAXIMUM, x, zero);
      case "kRelu6" -> b.apply(CLAMP, zero, x, b.filledWithReal(x.arrayShape(), 6));
      case "kTanh" -> b.apply(TANH, x);
      case "kElu" -> b.apply(SELECT, b.compare(GT, x, zero), x, b.apply(EXPONENTIAL_MINUS_ONE, x));
      case "kLeakyRelu" -> {
        Instruction leaked = b.scaled(x, config.number("leakyrelu_alpha", 0));
        yield b.apply(SELECT, b.compare(GT, x, zero), x, leaked);
      }
      default -> throw w.refusal(Fault.UNSUPPORTED, "the activation " + mode + " is not known");
    };
  }

  // The conversion to an integer result saturates, as cuDNN's does, but would truncate.
  private Instruction finish(Instruction value) {
    return w.finish(
        List.of(w.result(0).type().isFloat() ? value : b.apply(ROUND_NEAREST_EVEN, value)));
  }
}
