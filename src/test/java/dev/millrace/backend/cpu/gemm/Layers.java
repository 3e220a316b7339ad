package dev.millrace.backend.cpu.gemm;

import dev.millrace.hlo.Axes;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.LongStream;

/** Writes a module line by line. The last line is its result. */
final class Layers {
  private record Array(String type, List<Long> sizes) {}

  private final Random random;
  private final List<String> lines = new ArrayList<>();
  private final Map<String, Array> arrays = new HashMap<>();
  private int parameters;

  /** The multiplications so far. */
  long work;

  Layers(Random random) {
    this.random = random;
  }

  @SafeVarargs
  final <T> T oneOf(T... choices) {
    return choices[random.nextInt(choices.length)];
  }

  String text() {
    return "e {\n" + String.join("\n", lines) + "\n}";
  }

  List<Long> sizes(String name) {
    return arrays.get(name).sizes();
  }

  String parameter(String prefix, String type, long... sizes) {
    return parameter(prefix, type, LongStream.of(sizes).boxed().toList());
  }

  String parameter(String prefix, String type, List<Long> sizes) {
    return add(prefix, new Array(type, sizes), "parameter(" + parameters++ + ")");
  }

  String add(String type, List<Long> sizes, String expression) {
    return add("v", new Array(type, sizes), expression);
  }

  String apply(String opcode, String... operands) {
    return add("v", arrays.get(operands[0]), opcode + "(" + String.join(", ", operands) + ")");
  }

  String converted(String x, String type) {
    return arrays.get(x).type().equals(type) ? x : add(type, sizes(x), "convert(" + x + ")");
  }

  String convolution(
      String x, long features, int size, int stride, int pad, long groups, String more) {
    List<Long> in = sizes(x);
    String kernel = parameter("w", "f32", size, size, in.get(3) / groups, features);
    List<Long> out =
        List.of(
            in.get(0),
            (in.get(1) + 2L * pad - size) / stride + 1,
            (in.get(2) + 2L * pad - size) / stride + 1,
            features);
    work += out.get(0) * out.get(1) * out.get(2) * features * size * size * in.get(3) / groups;
    String window =
        "size=Sxs stride=TxT pad=P_PxP_P"
            .replace("Sxs", size + "x" + size)
            .replace("T", "" + stride)
            .replace("P", "" + pad);
    return add(
        "f32",
        out,
        "convolution(%s, %s), window={%s}, dim_labels=b01f_01io->b01f, feature_group_count=%d%s"
            .formatted(x, kernel, window, groups, more));
  }

  String biased(String x) {
    return apply("add", x, along(x, "w", sizes(x).size() - 1));
  }

  /** Dequantizes by columns, or by groups of steps along the depth, with or without zero points. */
  String perhapsScaled(String w, int depthAxis) {
    if (oneOf(true, false, false)) {
      return w;
    }
    List<Long> sizes = sizes(w);
    long group =
        sizes.get(depthAxis) % 32 == 0 ? oneOf(32L, sizes.get(depthAxis)) : sizes.get(depthAxis);
    List<Long> few = Axes.splice(sizes, depthAxis, List.of(sizes.get(depthAxis) / group));
    List<Long> all = Axes.splice(sizes, depthAxis, List.of(few.get(depthAxis), group));
    String kept =
        Axes.except(all.size(), List.of(depthAxis + 1)).toString().replaceAll("[\\[\\]]", "");
    String result = w;
    for (String opcode : oneOf(List.of("multiply"), List.of("subtract", "multiply"))) {
      String spread =
          add(
              "f32",
              all,
              "broadcast(%s), dimensions={%s}".formatted(parameter("w", "f32", few), kept));
      result = apply(opcode, result, add("f32", sizes, "reshape(" + spread + ")"));
    }
    return result;
  }

  /** A batch norm and a bounded ReLU, which keeps the sums of the next layer small. */
  String clipped(String x) {
    String normal = apply("multiply", biased(x), along(x, "w", sizes(x).size() - 1));
    return apply("minimum", apply("maximum", normal, filled(x, 0)), filled(x, 2));
  }

  /** Some of these fit the registers beside a tile, and the others become loops. */
  String anyEpilogue(String x, boolean mayRound) {
    Array array = arrays.get(x);
    return switch (random.nextInt(mayRound ? 9 : 8)) {
      case 0 -> x;
      case 1 -> clipped(x);
      case 2 -> apply("subtract", parameter("residual", array.type(), array.sizes()), biased(x));
      case 3 -> apply("add", clipped(parameter("other", array.type(), array.sizes())), biased(x));
      case 4 -> apply("abs", apply("multiply", x, along(x, "rows", array.sizes().size() - 2)));
      case 5 -> apply("divide", apply("add", x, along(x, "scalar", -1)), filled(x, 3));
      case 6 -> apply("add", apply("maximum", x, filled(x, -1)), apply("minimum", x, filled(x, 0)));
      case 7 -> {
        String both = "tuple(%s, %s)".formatted(x, biased(x));
        lines.add("t = (%1$s, %1$s) %2$s".formatted(shape(array), both));
        yield x;
      }
      default -> converted(biased(x), "bf16");
    };
  }

  /** A parameter for one dimension of an array, or a scalar, spread over the array. */
  private String along(String x, String prefix, int dimension) {
    Array array = arrays.get(x);
    String values =
        parameter(
            prefix,
            array.type(),
            dimension < 0 ? List.of() : List.of(array.sizes().get(dimension)));
    return add(
        "v",
        array,
        "broadcast(%s), dimensions={%s}".formatted(values, dimension < 0 ? "" : dimension));
  }

  private String filled(String x, int value) {
    String scalar = add(arrays.get(x).type(), List.of(), "constant(" + value + ")");
    return add("v", arrays.get(x), "broadcast(" + scalar + "), dimensions={}");
  }

  private String add(String prefix, Array array, String expression) {
    String name = prefix + lines.size();
    lines.add(name + " = " + shape(array) + " " + expression);
    arrays.put(name, array);
    return name;
  }

  private static String shape(Array array) {
    return array.type() + array.sizes().toString().replace(" ", "");
  }
}
