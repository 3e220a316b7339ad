package dev.millrace.hlo.text;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.CallOptions;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Participants;
import dev.millrace.hlo.Precision;
import dev.millrace.hlo.Sharding;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.hlo.expand.Desugaring;
import dev.millrace.hlo.expand.HostTransfers;
import dev.millrace.hlo.expand.RaggedAllToAll;
import dev.millrace.hlo.expand.ScaledDot;
import dev.millrace.hlo.expand.Scan;
import dev.millrace.hlo.expand.Written;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Layout;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Turns the attributes that are written after an opcode into its {@link Attributes}. */
final class AttributeParser {
  /** The keys of a gather's {@link IndexingDimensions}, in the order of its components. */
  static final List<String> GATHER_KEYS =
      List.of(
          "offset_dims",
          "collapsed_slice_dims",
          "start_index_map",
          "operand_batching_dims",
          "start_indices_batching_dims");

  static final List<String> SCATTER_KEYS =
      List.of(
          "update_window_dims",
          "inserted_window_dims",
          "scatter_dims_to_operand_dims",
          "input_batching_dims",
          "scatter_indices_batching_dims");

  /** The frontend attribute that says where a {@code send} goes. */
  static final String ROUTES_KEY = "_xla_send_recv_source_target_pairs";

  private enum ComparisonType {
    FLOAT,
    TOTALORDER,
    SIGNED,
    UNSIGNED
  }

  private enum OperandPrecision {
    DEFAULT,
    HIGH,
    HIGHEST
  }

  private final List<Instruction> operands;
  private final AttributeList list;
  private final Lexer lexer;
  private final ReplicaGroupParser replicaGroups;
  private final ShardingText shardings;

  AttributeParser(
      List<Instruction> operands,
      AttributeList list,
      Lexer lexer,
      ReplicaGroupParser replicaGroups,
      ShardingText shardings) {
    this.shardings = shardings;
    this.replicaGroups = replicaGroups;
    this.operands = operands;
    this.list = list;
    this.lexer = lexer;
  }

  /** What expands an instruction, if it is read as others. */
  Optional<Function<Written, Instruction>> expanded(String spelling) {
    return Optional.ofNullable(
        switch (spelling) {
          case "scan" -> scan()::expand;
          case "scaled-dot" -> new ScaledDot(dot())::expand;
          case "ragged-all-to-all" -> new RaggedAllToAll(participants())::expand;
          case "send" -> hostTransfer(HostTransfers::send);
          case "send-done" -> hostTransfer(HostTransfers::sendDone);
          case "recv" -> hostTransfer(HostTransfers::receive);
          case "recv-done" -> hostTransfer(HostTransfers::receiveDone);
          default -> null;
        });
  }

  /** What a library's custom call has besides its own attributes. */
  Optional<Attributes.Convolution> libraryConvolution() {
    return list.has("dim_labels") ? Optional.of(convolution()) : Optional.empty();
  }

  Attributes parse(Opcode opcode) {
    return switch (opcode) {
      case GET_TUPLE_ELEMENT -> new Attributes.TupleIndex(integer("index"));
      case BROADCAST -> new Attributes.Dimensions(list.dimensions("dimensions"));
      case TRANSPOSE, REVERSE -> new Attributes.Dimensions(dimensions());
      case CONCATENATE, GET_DIMENSION_SIZE, SET_DIMENSION_SIZE ->
          new Attributes.Dimension(oneDimension());
      case IOTA -> new Attributes.Dimension(list.optional("iota_dimension", lexer::intValue, 0));
      case RESHAPE -> without("inferred_dimension");
      case COMPARE -> compare();
      case REDUCE_PRECISION ->
          new Attributes.ReducePrecision(integer("exponent_bits"), integer("mantissa_bits"));
      case SLICE ->
          new Attributes.Slice(list.required("slice", () -> lexer.list('{', '}', this::range)));
      case DYNAMIC_SLICE ->
          new Attributes.DynamicSlice(list.required("dynamic_slice_sizes", lexer::longList));
      case PAD -> new Attributes.Pad(list.optional("padding", this::paddings, List.of()));
      case GATHER ->
          new Attributes.Gather(
              indexing(GATHER_KEYS),
              list.required("slice_sizes", lexer::longList),
              list.flag("indices_are_sorted"));
      case SCATTER ->
          new Attributes.Scatter(
              indexing(SCATTER_KEYS),
              list.flag("indices_are_sorted"),
              list.flag("unique_indices"),
              applied());
      case DOT -> dot();
      case RAGGED_DOT ->
          new Attributes.RaggedDot(
              dot(), list.dimensions("lhs_ragged_dims"), list.dimensions("rhs_group_dims"));
      case CONVOLUTION -> convolution();
      case REDUCE -> new Attributes.Reduce(dimensions(), applied());
      case REDUCE_WINDOW -> new Attributes.ReduceWindow(window(), applied());
      case SELECT_AND_SCATTER ->
          new Attributes.SelectAndScatter(
              window(), list.computation("select"), list.computation("scatter"));
      case SORT -> new Attributes.Sort(oneDimension(), list.flag("is_stable"), applied());
      case TOPK -> topK();
      case FFT ->
          new Attributes.Fft(
              constant("fft_type", Attributes.Fft.Kind.class),
              list.required("fft_length", lexer::longList));
      case CHOLESKY -> new Attributes.Cholesky(list.flag("lower"));
      case TRIANGULAR_SOLVE -> triangularSolve();
      case BATCH_NORM_GRAD, BATCH_NORM_INFERENCE, BATCH_NORM_TRAINING ->
          new Attributes.BatchNorm(
              list.required("epsilon", this::floatValue), integer("feature_index"));
      case RNG -> new Attributes.Rng(constant("distribution", Attributes.Rng.Distribution.class));
      case RNG_BIT_GENERATOR ->
          new Attributes.RngBits(constant("algorithm", Attributes.RngBits.Algorithm.class));
      case RNG_GET_AND_UPDATE_STATE ->
          new Attributes.RngState(list.required("delta", lexer::longValue));
      case CALL -> new Attributes.Call(applied());
      case MAP -> map();
      case ASYNC_START -> new Attributes.Call(list.computation("calls"));
      case ASYNC_UPDATE, ASYNC_DONE -> without("calls");
      case FUSION ->
          new Attributes.Fusion(
              list.required("kind", () -> lexer.name("a kind such as kLoop")),
              list.computation("calls"));
      case WHILE -> new Attributes.While(list.computation("condition"), list.computation("body"));
      case CONDITIONAL -> new Attributes.Conditional(branches());
      case CUSTOM_CALL -> customCall();
      case ALL_GATHER, ALL_GATHER_START, ALL_TO_ALL, COLLECTIVE_BROADCAST ->
          new Attributes.Collective(participants(), list.dimensions("dimensions"));
      case ALL_REDUCE, ALL_REDUCE_START, REDUCE_SCATTER ->
          new Attributes.CollectiveReduce(participants(), list.dimensions("dimensions"), applied());
      case COLLECTIVE_PERMUTE, COLLECTIVE_PERMUTE_START ->
          new Attributes.CollectivePermute(
              list.required("source_target_pairs", () -> lexer.list('{', '}', this::pair)),
              channel());
      case SEND, RECV -> new Attributes.Channel(channel().orElse(0), routes());
      case SEND_DONE, RECV_DONE -> new Attributes.Channel(channel().orElse(0), List.of());
      default -> Attributes.None.NONE;
    };
  }

  /** For an opcode whose one attribute repeats what the rest of the text says. */
  private Attributes without(String key) {
    list.ignore(key);
    return Attributes.None.NONE;
  }

  private int integer(String key) {
    return list.required(key, lexer::intValue);
  }

  private <E extends Enum<E>> E constant(String key, Class<E> kind) {
    return list.required(key, () -> list.constant(kind));
  }

  private float floatValue() {
    int start = lexer.mark();
    try {
      return Float.parseFloat(lexer.numeral());
    } catch (NumberFormatException e) {
      lexer.seek(start);
      throw lexer.expected("a number");
    }
  }

  private List<Integer> dimensions() {
    return list.required("dimensions", lexer::intList);
  }

  private int oneDimension() {
    List<Integer> dimensions = dimensions();
    if (dimensions.size() != 1) {
      throw list.invalid("expected exactly one entry in dimensions");
    }
    return dimensions.getFirst();
  }

  private Computation applied() {
    return list.computation("to_apply");
  }

  private List<WindowDimension> window() {
    return list.optional("window", () -> WindowText.parseWindow(lexer), List.of());
  }

  private Attributes compare() {
    Attributes.Compare.Direction direction =
        constant("direction", Attributes.Compare.Direction.class);
    if (!list.has("type")) {
      return new Attributes.Compare(direction, false);
    }
    ComparisonType written = constant("type", ComparisonType.class);
    if (operands.isEmpty() || !(operands.getFirst().shape() instanceof ArrayShape array)) {
      throw list.invalid("expected two arrays");
    }
    ElementType type = array.type();
    boolean fits =
        switch (written) {
          case FLOAT -> type.isFloat() || type.isComplex();
          case TOTALORDER -> !type.isComplex();
          case SIGNED -> type.isSigned();
          case UNSIGNED -> type == ElementType.PRED || type.kind() == ElementType.Kind.UNSIGNED;
        };
    if (!fits) {
      throw list.invalid("type=" + written + " does not fit operands of type " + type);
    }
    return new Attributes.Compare(
        direction, written == ComparisonType.TOTALORDER && type.isFloat());
  }

  private Attributes.Slice.Range range() {
    lexer.expect('[');
    long start = lexer.longValue();
    lexer.expect(':');
    long limit = lexer.longValue();
    long stride = lexer.accept(':') ? lexer.longValue() : 1;
    lexer.expect(']');
    return new Attributes.Slice.Range(start, limit, stride);
  }

  private List<Attributes.Pad.Padding> paddings() {
    List<Attributes.Pad.Padding> paddings = new ArrayList<>();
    do {
      long low = lexer.longValue();
      lexer.expect('_');
      long high = lexer.longValue();
      long interior = lexer.adjacent() == '_' && lexer.accept('_') ? lexer.longValue() : 0;
      paddings.add(new Attributes.Pad.Padding(low, high, interior));
    } while (lexer.adjacent() == 'x' && lexer.accept('x'));
    return List.copyOf(paddings);
  }

  private IndexingDimensions indexing(List<String> keys) {
    List<List<Integer>> parts = keys.stream().map(list::dimensions).toList();
    return new IndexingDimensions(
        parts.get(0),
        parts.get(1),
        parts.get(2),
        parts.get(3),
        parts.get(4),
        integer("index_vector_dim"));
  }

  private Attributes.Dot dot() {
    return new Attributes.Dot(
        list.dimensions("lhs_batch_dims"),
        list.dimensions("lhs_contracting_dims"),
        list.dimensions("rhs_batch_dims"),
        list.dimensions("rhs_contracting_dims"),
        precision());
  }

  private Attributes.Convolution convolution() {
    return new Attributes.Convolution(
        window(),
        list.required("dim_labels", () -> WindowText.parseLabels(lexer)),
        list.optional("feature_group_count", lexer::longValue, 1L),
        list.optional("batch_group_count", lexer::longValue, 1L),
        precision());
  }

  private Scan scan() {
    // A loop serves a step of any kind.
    list.ignore("is_associative");
    return new Scan(oneDimension(), integer("num_carries"), list.flag("is_reverse"), applied());
  }

  private Precision precision() {
    List<OperandPrecision> perOperand =
        list.optional(
            "operand_precision",
            () -> lexer.list('{', '}', () -> list.constant(OperandPrecision.class)),
            List.of());
    return perOperand.stream()
        .map(operand -> Precision.valueOf(operand.name()))
        .reduce(list.optional("algorithm", this::algorithm, Precision.DEFAULT), Precision::and);
  }

  private Precision algorithm() {
    String name = lexer.name("an algorithm such as dot_f32_f32_f32");
    Optional<Precision> precision = Precision.ofAlgorithm(name);
    if (precision.isEmpty()) {
      list.unsupported("algorithm " + Lexer.quote(name));
    }
    return precision.orElse(Precision.DEFAULT);
  }

  private Attributes topK() {
    // The result is always stable, which serves either value.
    list.ignore("is_stable");
    return new Attributes.TopK(
        list.required("k", lexer::longValue), list.optional("largest", lexer::booleanValue, true));
  }

  private Attributes triangularSolve() {
    return new Attributes.TriangularSolve(
        list.flag("left_side"),
        list.flag("lower"),
        list.flag("unit_diagonal"),
        list.optional(
            "transpose_a",
            () -> list.constant(Attributes.TriangularSolve.Transpose.class),
            Attributes.TriangularSolve.Transpose.NO_TRANSPOSE));
  }

  private Attributes map() {
    List<Integer> dimensions = list.dimensions("dimensions");
    if (!dimensions.equals(Layout.rowMajor(dimensions.size()).minorToMajor().reversed())) {
      throw list.invalid("expected dimensions to list all dimensions in order");
    }
    return new Attributes.Call(applied());
  }

  private List<Computation> branches() {
    return list.has("true_computation")
        ? List.of(list.computation("true_computation"), list.computation("false_computation"))
        : list.computations("branch_computations");
  }

  private Attributes customCall() {
    String target = list.required("custom_call_target", lexer::string);
    if (!Desugaring.knows(target)) {
      list.unsupported("custom-call target " + Lexer.quote(target));
    }
    String configuration =
        list.optional(list.has("opaque") ? "opaque" : "backend_config", this::configuration, "");
    String calledKey = list.has("to_apply") ? "to_apply" : "called_computations";
    List<Computation> called = list.has(calledKey) ? list.computations(calledKey) : List.of();
    return new Attributes.CustomCall(
        target, CallOptions.parse(configuration), called, shardings(target));
  }

  private List<Sharding> shardings(String target) {
    CustomCallTarget known = CustomCallTarget.named(target).orElse(CustomCallTarget.IDENTITY);
    if (!known.bordersShards()) {
      return List.of();
    }
    String frontend = list.optional("frontend_attributes", this::configuration, "");
    int start = frontend.indexOf(shardingsKey(known));
    if (start >= 0) {
      return shardings.shardy(frontend.substring(start), frontend, operands.size());
    }
    if (operands.size() != 1 || !(operands.getFirst().shape() instanceof ArrayShape array)) {
      return List.of();
    }
    // GSPMD puts the sharding on the whole array.
    List<String> whole =
        known == CustomCallTarget.TO_SHARDS
            ? operands.getFirst().origin().annotations()
            : list.annotations();
    return whole.stream()
        .filter(annotation -> annotation.startsWith("sharding="))
        .map(it -> ShardingText.gspmd(it.substring("sharding=".length()), array.rank()))
        .toList();
  }

  static String shardingsKey(CustomCallTarget border) {
    return border == CustomCallTarget.TO_SHARDS
        ? "xla.sdy.in_shardings="
        : "xla.sdy.out_shardings=";
  }

  private String configuration() {
    int start = lexer.mark();
    if (lexer.peek() == '"') {
      return lexer.string();
    }
    lexer.skipValue();
    return lexer.slice(start, lexer.offset());
  }

  private Participants participants() {
    List<List<Integer>> groups = list.optional("replica_groups", replicaGroups::parse, List.of());
    // Part of a mesh, and read with it.
    list.ignore("device_ids");
    return new Participants(groups, channel(), list.flag("use_global_device_ids"));
  }

  private @Nullable Function<Written, Instruction> hostTransfer(
      Function<Written, Instruction> expander) {
    if (!list.flag("is_host_transfer")) {
      return null;
    }
    list.ignore("channel_id");
    return expander;
  }

  private List<Attributes.CollectivePermute.Pair> routes() {
    Optional<List<Attributes.CollectivePermute.Pair>> routes =
        list.optional("frontend_attributes", this::routesInFrontendAttributes, Optional.empty());
    if (routes.isEmpty()) {
      list.unsupported("a send or a recv without " + ROUTES_KEY);
    }
    return routes.orElse(List.of());
  }

  private Optional<List<Attributes.CollectivePermute.Pair>> routesInFrontendAttributes() {
    int start = lexer.mark();
    lexer.skipValue();
    int end = lexer.offset();
    int key = lexer.slice(start, end).indexOf(ROUTES_KEY);
    if (key < 0) {
      return Optional.empty();
    }
    lexer.seek(start + key + ROUTES_KEY.length());
    lexer.expect('=');
    // Older releases quote the list.
    lexer.accept('"');
    List<Attributes.CollectivePermute.Pair> pairs = lexer.list('{', '}', this::pair);
    lexer.seek(end);
    return Optional.of(pairs);
  }

  private OptionalLong channel() {
    return list.optional(
        "channel_id", () -> OptionalLong.of(lexer.longValue()), OptionalLong.empty());
  }

  private Attributes.CollectivePermute.Pair pair() {
    lexer.expect('{');
    int source = lexer.intValue();
    lexer.expect(',');
    int target = lexer.intValue();
    lexer.expect('}');
    return new Attributes.CollectivePermute.Pair(source, target);
  }
}
