package dev.millrace.hlo.text;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Participants;
import dev.millrace.hlo.Precision;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Layout;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.OptionalLong;
import java.util.function.Function;
import java.util.stream.Collectors;

/** The inverse of {@link AttributeParser}. Leaves out what has its usual value. */
final class AttributePrinter {
  private final Instruction instruction;
  private final Function<Computation, String> names;
  private final Map<String, Object> pairs = new LinkedHashMap<>();

  private AttributePrinter(Instruction instruction, Function<Computation, String> names) {
    this.instruction = instruction;
    this.names = names;
  }

  /** The keys and values of an instruction's attributes, and then of its annotations. */
  static Map<String, Object> print(Instruction instruction, Function<Computation, String> names) {
    AttributePrinter printer = new AttributePrinter(instruction, names);
    printer.add(instruction.attributes());
    for (String annotation : instruction.origin().annotations()) {
      int equals = annotation.indexOf('=');
      printer.pairs.putIfAbsent(annotation.substring(0, equals), annotation.substring(equals + 1));
    }
    return printer.pairs;
  }

  private void add(Attributes attributes) {
    switch (attributes) {
      case Attributes.None _, Attributes.Parameter _, Attributes.Constant _ -> {}
      case Attributes.Boundary a -> pairs.put("outfeed_config", "\"" + a + "\"");
      case Attributes.TupleIndex a -> pairs.put("index", a.index());
      case Attributes.Dimensions a -> list("dimensions", a.dimensions());
      case Attributes.Dimension a when instruction.opcode() == Opcode.IOTA ->
          pairs.put("iota_dimension", a.dimension());
      case Attributes.Dimension a -> list("dimensions", List.of(a.dimension()));
      case Attributes.Compare a -> {
        pairs.put("direction", a.direction());
        unless("type", a.totalOrder() && comparesFloats() ? "TOTALORDER" : "", "");
      }
      case Attributes.ReducePrecision a -> {
        pairs.put("exponent_bits", a.exponentBits());
        pairs.put("mantissa_bits", a.mantissaBits());
      }
      case Attributes.Slice a ->
          list("slice", a.ranges().stream().map(AttributePrinter::range).toList());
      case Attributes.DynamicSlice a -> list("dynamic_slice_sizes", a.sizes());
      case Attributes.Pad a ->
          unless(
              "padding",
              a.paddings().stream().map(AttributePrinter::padding).collect(Collectors.joining("x")),
              "");
      case Attributes.Gather a -> {
        indexing(AttributeParser.GATHER_KEYS, a.dimensions());
        list("slice_sizes", a.sliceSizes());
        unless("indices_are_sorted", a.indicesAreSorted(), false);
      }
      case Attributes.Scatter a -> {
        indexing(AttributeParser.SCATTER_KEYS, a.dimensions());
        unless("indices_are_sorted", a.indicesAreSorted(), false);
        unless("unique_indices", a.uniqueIndices(), false);
        callee("to_apply", a.combiner());
      }
      case Attributes.Dot a -> {
        nonEmpty("lhs_batch_dims", a.lhsBatch());
        list("lhs_contracting_dims", a.lhsContracting());
        nonEmpty("rhs_batch_dims", a.rhsBatch());
        list("rhs_contracting_dims", a.rhsContracting());
        precision(a.precision());
      }
      case Attributes.RaggedDot a -> {
        add(a.dot());
        list("lhs_ragged_dims", a.lhsRagged());
        nonEmpty("rhs_group_dims", a.rhsGroup());
      }
      case Attributes.Convolution a -> {
        window(a.window());
        pairs.put("dim_labels", WindowText.print(a.dimensions()));
        unless("feature_group_count", a.featureGroups(), 1L);
        unless("batch_group_count", a.batchGroups(), 1L);
        precision(a.precision());
      }
      case Attributes.Reduce a -> {
        list("dimensions", a.dimensions());
        callee("to_apply", a.reducer());
      }
      case Attributes.ReduceWindow a -> {
        window(a.window());
        callee("to_apply", a.reducer());
      }
      case Attributes.SelectAndScatter a -> {
        window(a.window());
        callee("select", a.select());
        callee("scatter", a.scatter());
      }
      case Attributes.Sort a -> {
        list("dimensions", List.of(a.dimension()));
        unless("is_stable", a.stable(), false);
        callee("to_apply", a.comparator());
      }
      case Attributes.TopK a -> {
        pairs.put("k", a.k());
        pairs.put("largest", a.largest());
      }
      case Attributes.Fft a -> {
        pairs.put("fft_type", a.kind());
        list("fft_length", a.lengths());
      }
      case Attributes.Cholesky a -> unless("lower", a.lower(), false);
      case Attributes.TriangularSolve a -> {
        unless("left_side", a.leftSide(), false);
        unless("lower", a.lower(), false);
        unless("unit_diagonal", a.unitDiagonal(), false);
        pairs.put("transpose_a", a.transpose());
      }
      case Attributes.BatchNorm a -> {
        pairs.put("epsilon", LiteralPrinter.decimal(Float.toString(a.epsilon())));
        pairs.put("feature_index", a.featureIndex());
      }
      case Attributes.Rng a -> pairs.put("distribution", lowerCase(a.distribution()));
      case Attributes.RngBits a -> pairs.put("algorithm", lowerCase(a.algorithm()));
      case Attributes.RngState a -> pairs.put("delta", a.delta());
      case Attributes.Call a -> call(a.callee());
      case Attributes.Fusion a -> {
        pairs.put("kind", a.kind());
        callee("calls", a.callee());
      }
      case Attributes.While a -> {
        callee("condition", a.condition());
        callee("body", a.body());
      }
      case Attributes.Conditional a -> branches(a.branches());
      case Attributes.CustomCall a -> {
        pairs.put("custom_call_target", quoted(a.target()));
        nonEmpty("called_computations", a.called().stream().map(names).toList());
        unless("backend_config", quoted(a.options().text()), "\"\"");
        if (!a.shardings().isEmpty()) {
          String key = AttributeParser.shardingsKey(CustomCallTarget.of(instruction));
          String manual = ShardingText.printManualAxes(a.shardings().getFirst());
          list(
              "frontend_attributes",
              List.of(
                  key + quoted(ShardingText.print(a.shardings())),
                  "xla.sdy.manual_axes=" + quoted(manual)));
        }
      }
      case Attributes.Collective a -> collective(a.participants(), a.dimensions());
      case Attributes.CollectiveReduce a -> {
        collective(a.participants(), a.dimensions());
        callee("to_apply", a.reducer());
      }
      case Attributes.CollectivePermute a -> {
        channel(a.channel());
        pairs.put("source_target_pairs", sourcesAndTargets(a.pairs()));
      }
      case Attributes.Channel a -> {
        unless("channel_id", a.id(), 0L);
        if (instruction.opcode() == Opcode.SEND || instruction.opcode() == Opcode.RECV) {
          list(
              "frontend_attributes",
              List.of(AttributeParser.ROUTES_KEY + "=" + sourcesAndTargets(a.pairs())));
        }
      }
    }
  }

  private boolean comparesFloats() {
    return instruction.operand(0).shape() instanceof ArrayShape array && array.type().isFloat();
  }

  private void call(Computation callee) {
    if (instruction.opcode() == Opcode.MAP && instruction.shape() instanceof ArrayShape array) {
      list("dimensions", Layout.rowMajor(array.rank()).minorToMajor().reversed());
    }
    callee(instruction.opcode() == Opcode.ASYNC_START ? "calls" : "to_apply", callee);
  }

  private void branches(List<Computation> branches) {
    if (branches.size() == 2
        && instruction.operand(0).shape().matches(ArrayShape.of(ElementType.PRED))) {
      callee("true_computation", branches.getFirst());
      callee("false_computation", branches.getLast());
    } else {
      list("branch_computations", branches.stream().map(names).toList());
    }
  }

  private void indexing(List<String> keys, IndexingDimensions dimensions) {
    list(keys.get(0), dimensions.window());
    list(keys.get(1), dimensions.collapsed());
    list(keys.get(2), dimensions.indexed());
    nonEmpty(keys.get(3), dimensions.operandBatch());
    nonEmpty(keys.get(4), dimensions.indicesBatch());
    pairs.put("index_vector_dim", dimensions.indexVector());
  }

  private void window(List<WindowDimension> window) {
    unless("window", WindowText.print(window), "{}");
  }

  private void precision(Precision precision) {
    if (precision.algorithm().isPresent()) {
      pairs.put("algorithm", precision.algorithm().get());
    } else if (precision != Precision.DEFAULT) {
      list("operand_precision", List.of(lowerCase(precision), lowerCase(precision)));
    }
  }

  private void collective(Participants participants, List<Integer> dimensions) {
    channel(participants.channel());
    list("replica_groups", participants.groups().stream().map(AttributePrinter::braces).toList());
    unless("use_global_device_ids", participants.useGlobalDeviceIds(), false);
    nonEmpty("dimensions", dimensions);
  }

  private static String sourcesAndTargets(List<Attributes.CollectivePermute.Pair> pairs) {
    return braces(pairs.stream().map(p -> braces(List.of(p.source(), p.target()))).toList());
  }

  private void channel(OptionalLong channel) {
    channel.ifPresent(id -> pairs.put("channel_id", id));
  }

  private void callee(String key, Computation callee) {
    pairs.put(key, names.apply(callee));
  }

  private void list(String key, List<?> values) {
    pairs.put(key, braces(values));
  }

  private void nonEmpty(String key, List<?> values) {
    unless(key, braces(values), "{}");
  }

  private <T> void unless(String key, T value, T usual) {
    if (!value.equals(usual)) {
      pairs.put(key, value);
    }
  }

  private static String braces(List<?> values) {
    return values.stream().map(Object::toString).collect(Collectors.joining(",", "{", "}"));
  }

  private static String range(Attributes.Slice.Range range) {
    String stride = range.stride() == 1 ? "" : ":" + range.stride();
    return "[" + range.start() + ":" + range.limit() + stride + "]";
  }

  private static String padding(Attributes.Pad.Padding padding) {
    return padding.low() + "_" + padding.high() + "_" + padding.interior();
  }

  private static String lowerCase(Enum<?> constant) {
    return constant.name().toLowerCase(Locale.ROOT);
  }

  static String quoted(String value) {
    StringBuilder text = new StringBuilder("\"");
    for (int i = 0; i < value.length(); i++) {
      char c = value.charAt(i);
      if (c < ' ') {
        text.append("\\%03o".formatted((int) c));
      } else {
        text.append(c == '"' || c == '\\' ? "\\" : "").append(c);
      }
    }
    return text.append('"').toString();
  }
}
