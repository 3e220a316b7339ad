package dev.millrace.frontend.proto;

import static dev.millrace.frontend.proto.Messages.toInt;
import static dev.millrace.frontend.proto.Messages.toInts;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.ConvolutionDimensions;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Precision;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.hlo.expand.HostTransfers;
import dev.millrace.hlo.expand.RaggedAllToAll;
import dev.millrace.hlo.expand.ScaledDot;
import dev.millrace.hlo.expand.Scan;
import dev.millrace.hlo.expand.Written;
import dev.millrace.tensor.ArrayShape;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;

/** Turns the fields of one serialized instruction into its {@link Attributes}. */
record ProtoAttributes(
    Wire.Operation it, List<Instruction> operands, List<Computation> called, ProtoDevices devices) {
  private static final List<Precision> OPERAND_PRECISIONS =
      List.of(Precision.DEFAULT, Precision.HIGH, Precision.HIGHEST);

  /** What expands the instruction, if it is read as others. */
  Optional<Function<Written, Instruction>> expansion() {
    boolean host = it.getIsHostTransfer();
    return Optional.ofNullable(
        switch (it.getOpcode()) {
          case "scan" ->
              new Scan(dimension(), toInt(it.getCarries()), it.getIsReverse(), callee())::expand;
          case "scaled-dot" -> new ScaledDot(dot(it.getDot()))::expand;
          case "ragged-all-to-all" -> new RaggedAllToAll(devices.participants(it))::expand;
          case "send" -> host ? HostTransfers::send : null;
          case "send-done" -> host ? HostTransfers::sendDone : null;
          case "recv" -> host ? HostTransfers::receive : null;
          case "recv-done" -> host ? HostTransfers::receiveDone : null;
          default -> null;
        });
  }

  /** Those of any opcode but {@code constant} and {@code custom-call}. */
  Attributes of(Opcode opcode) {
    return switch (opcode) {
      case PARAMETER -> new Attributes.Parameter(toInt(it.getParameterNumber()));
      case GET_TUPLE_ELEMENT -> new Attributes.TupleIndex(toInt(it.getTupleIndex()));
      case BROADCAST, TRANSPOSE, REVERSE -> new Attributes.Dimensions(dimensions());
      case CONCATENATE, IOTA, GET_DIMENSION_SIZE, SET_DIMENSION_SIZE ->
          new Attributes.Dimension(dimension());
      case COMPARE -> compare();
      case REDUCE_PRECISION ->
          new Attributes.ReducePrecision(it.getExponentBits(), it.getMantissaBits());
      case SLICE -> new Attributes.Slice(map(it.getSliceList(), ProtoAttributes::range));
      case DYNAMIC_SLICE -> new Attributes.DynamicSlice(List.copyOf(it.getDynamicSliceSizesList()));
      case PAD -> new Attributes.Pad(map(it.getPadding().getAxesList(), ProtoAttributes::padding));
      case GATHER ->
          new Attributes.Gather(
              indexing(it.getGather()),
              List.copyOf(it.getGatherSliceSizesList()),
              it.getIndicesAreSorted());
      case SCATTER ->
          new Attributes.Scatter(
              indexing(it.getScatter()), it.getIndicesAreSorted(), it.getUniqueIndices(), callee());
      case DOT -> dot(it.getDot());
      case RAGGED_DOT ->
          new Attributes.RaggedDot(
              dot(it.getRaggedDot().getDot()),
              toInts(it.getRaggedDot().getLhsRaggedList()),
              toInts(it.getRaggedDot().getRhsGroupList()));
      case CONVOLUTION -> convolution();
      case REDUCE -> new Attributes.Reduce(dimensions(), callee());
      case REDUCE_WINDOW -> new Attributes.ReduceWindow(window(), callee());
      case SELECT_AND_SCATTER ->
          new Attributes.SelectAndScatter(window(), callee(0, 2), callee(1, 2));
      case SORT -> new Attributes.Sort(dimension(), it.getIsStable(), callee());
      case TOPK -> new Attributes.TopK(it.getK(), it.getLargest());
      case FFT ->
          new Attributes.Fft(
              oneOf(Attributes.Fft.Kind.values(), it.getFftType(), "fft_type"),
              List.copyOf(it.getFftLengthList()));
      case CHOLESKY -> new Attributes.Cholesky(it.getCholesky().getLower());
      case TRIANGULAR_SOLVE -> triangularSolve(it.getTriangularSolve());
      case BATCH_NORM_GRAD, BATCH_NORM_INFERENCE, BATCH_NORM_TRAINING ->
          new Attributes.BatchNorm(it.getEpsilon(), toInt(it.getFeatureIndex()));
      case RNG ->
          new Attributes.Rng(
              oneOf(
                  Attributes.Rng.Distribution.values(), it.getDistribution() - 1, "distribution"));
      case RNG_BIT_GENERATOR ->
          new Attributes.RngBits(
              oneOf(Attributes.RngBits.Algorithm.values(), it.getRngAlgorithm(), "rng_algorithm"));
      case RNG_GET_AND_UPDATE_STATE -> new Attributes.RngState(it.getDelta());
      case CALL, MAP, ASYNC_START -> new Attributes.Call(callee());
      case FUSION -> new Attributes.Fusion(fusionKind(), callee());
      // The body comes first.
      case WHILE -> new Attributes.While(callee(1, 2), callee(0, 2));
      case CONDITIONAL -> new Attributes.Conditional(called);
      case ALL_GATHER, ALL_GATHER_START, ALL_TO_ALL, COLLECTIVE_BROADCAST ->
          new Attributes.Collective(devices.participants(it), dimensions());
      case ALL_REDUCE, ALL_REDUCE_START, REDUCE_SCATTER ->
          new Attributes.CollectiveReduce(devices.participants(it), dimensions(), callee());
      case COLLECTIVE_PERMUTE, COLLECTIVE_PERMUTE_START -> devices.permute(it);
      case SEND, RECV -> new Attributes.Channel(it.getChannelId(), devices.routes(it));
      case SEND_DONE, RECV_DONE -> new Attributes.Channel(it.getChannelId(), List.of());
      default -> Attributes.None.NONE;
    };
  }

  Attributes.Convolution convolution() {
    if (it.getConvolutionKind() > 1) {
      throw Messages.unsupported("a convolution that is marked as a gradient");
    }
    Wire.ConvolutionAxes axes = it.getConvolution();
    return new Attributes.Convolution(
        window(),
        new ConvolutionDimensions(
            toInt(axes.getInputBatch()),
            toInt(axes.getInputFeature()),
            toInts(axes.getInputSpatialList()),
            toInt(axes.getKernelInput()),
            toInt(axes.getKernelOutput()),
            toInts(axes.getKernelSpatialList()),
            toInt(axes.getOutputBatch()),
            toInt(axes.getOutputFeature()),
            toInts(axes.getOutputSpatialList())),
        Math.max(1, it.getFeatureGroupCount()),
        Math.max(1, it.getBatchGroupCount()),
        precision());
  }

  private List<Integer> dimensions() {
    return toInts(it.getDimensionsList());
  }

  private int dimension() {
    if (it.getDimensionsCount() != 1) {
      throw Messages.invalid("expected exactly one entry in dimensions");
    }
    return toInt(it.getDimensions(0));
  }

  private Computation callee() {
    return callee(0, 1);
  }

  private Computation callee(int index, int count) {
    if (called.size() != count) {
      throw Messages.invalid(
          "it must call %d computations, not %d".formatted(count, called.size()));
    }
    return called.get(index);
  }

  private String fusionKind() {
    if (!it.getFusionKind().matches("k[A-Za-z]{1,32}")) {
      throw Messages.invalid("expected a kind such as kLoop");
    }
    return it.getFusionKind();
  }

  private Attributes compare() {
    boolean floats =
        !operands.isEmpty()
            && operands.getFirst().shape() instanceof ArrayShape array
            && array.type().isFloat();
    return new Attributes.Compare(
        Arrays.stream(Attributes.Compare.Direction.values())
            .filter(direction -> direction.name().equals(it.getComparisonDirection()))
            .findFirst()
            .orElseThrow(() -> Messages.invalid("expected a comparison_direction such as LT")),
        floats && it.getComparisonType().equals("TOTALORDER"));
  }

  private Attributes.Dot dot(Wire.DotAxes axes) {
    return new Attributes.Dot(
        toInts(axes.getLhsBatchList()),
        toInts(axes.getLhsContractingList()),
        toInts(axes.getRhsBatchList()),
        toInts(axes.getRhsContractingList()),
        precision());
  }

  private Precision precision() {
    if (it.getDotSparsityCount() > 0 || !it.getSparsity().isEmpty()) {
      throw Messages.unsupported("a sparse operand");
    }
    String algorithm = oneOf(Precision.ALGORITHMS, it.getAccuracy().getAlgorithm(), "algorithm");
    return it.getAccuracy().getOperandPrecisionsList().stream()
        .map(number -> oneOf(OPERAND_PRECISIONS, number, "operand_precision"))
        .reduce(Precision.ofAlgorithm(algorithm).orElseThrow(), Precision::and);
  }

  private List<WindowDimension> window() {
    return map(
        it.getWindow().getAxesList(),
        axis ->
            new WindowDimension(
                axis.getSize(),
                axis.getStride(),
                axis.getLow(),
                axis.getHigh(),
                axis.getBaseDilation(),
                axis.getWindowDilation(),
                axis.getReversed()));
  }

  private static Attributes triangularSolve(Wire.Solve solve) {
    return new Attributes.TriangularSolve(
        solve.getLeftSide(),
        solve.getLower(),
        solve.getUnitDiagonal(),
        oneOf(
            Attributes.TriangularSolve.Transpose.values(),
            Math.max(0, solve.getTranspose() - 1),
            "transpose_a"));
  }

  private static IndexingDimensions indexing(Wire.IndexingAxes axes) {
    return new IndexingDimensions(
        toInts(axes.getWindowList()),
        toInts(axes.getCollapsedList()),
        toInts(axes.getIndexMapList()),
        toInts(axes.getOperandBatchingList()),
        toInts(axes.getIndicesBatchingList()),
        toInt(axes.getIndexVector()));
  }

  private static Attributes.Slice.Range range(Wire.Range range) {
    return new Attributes.Slice.Range(range.getStart(), range.getLimit(), range.getStride());
  }

  private static Attributes.Pad.Padding padding(Wire.Padding.Axis axis) {
    return new Attributes.Pad.Padding(axis.getLow(), axis.getHigh(), axis.getInterior());
  }

  private static <A, B> List<B> map(List<A> items, Function<A, B> function) {
    return items.stream().map(function).toList();
  }

  private static <T> T oneOf(T[] cases, int index, String field) {
    return oneOf(List.of(cases), index, field);
  }

  private static <T> T oneOf(List<T> cases, int index, String field) {
    if (index < 0 || index >= cases.size()) {
      throw Messages.unsupported("its " + field);
    }
    return cases.get(index);
  }
}
