package dev.millrace.backend.cpu.gemm;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.backend.cpu.CpuBackend;
import dev.millrace.backend.cpu.CpuPath;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.TestEngines;
import dev.millrace.engine.Value;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.status.Profile;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.testing.Tolerance;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Layers with bound weights, on every code path, against the reference platform. Parameters named
 * {@code w...} are the weights. All values are small integers, so sums are exact in any order.
 */
class ServedLayersTest {
  private static final int FIRST_SEED = Integer.getInteger("layers.first", 0);
  private static final int SEEDS = Integer.getInteger("layers.seeds", 20);
  private static final long MAX_WORK = Long.getLong("layers.work", 3_000_000);

  /**
   * The documented 2e-5 of sums of up to 1,800 terms, about 170, times an epilogue's scale of 3.
   */
  private static final Tolerance WINOGRAD = new Tolerance(1e-2, 0);

  private static final Map<String, Engine> ENGINES = engines();

  private static Map<String, Engine> engines() {
    Map<String, Engine> engines = new LinkedHashMap<>();
    int threads = Integer.getInteger("layers.threads", 2);
    for (CpuPath path : CpuPath.all()) {
      engines.put(path.toString(), TestEngines.on(new CpuBackend(path.code(), threads)).build());
    }
    return engines;
  }

  @AfterAll
  static void close() {
    ENGINES.values().forEach(Engine::close);
  }

  @Test
  void denseLayers() {
    forEachSeed(ServedLayersTest::dense);
  }

  @Test
  void convolutions() {
    forEachSeed(ServedLayersTest::convolutions);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          f32  | 2,40,24     | 5,24,40     | 2,40,40    | size=5 pad=2_2                                | 0   | 1
          f32  | 2,40,24     | 20,1,24     | 2,40,24    | size=20 pad=19_0                              | 0   | 24
          f32  | 1,4,5,6,20  | 2,3,3,20,32 | 1,3,5,6,32 | size=2x3x3 pad=0_0x1_1x1_1                    | 012 | 1
          f32  | 1,9,9,32    | 3,3,16,48   | 1,9,9,48   | size=3x3 pad=1_1x1_1                          | 01  | 2
          f32  | 1,6,7,16    | 4,4,16,32   | 1,12,14,32 | size=4x4 pad=2_2x2_2 lhs_dilate=2x2           | 01  | 1
          f32  | 1,12,12,16  | 3,3,16,32   | 1,12,12,32 | size=3x3 pad=2_2x2_2 rhs_dilate=2x2           | 01  | 1
          f32  | 1,12,12,16  | 3,3,1,16    | 1,12,11,16 | size=3x3 pad=2_2x4_-1 rhs_dilate=2x2          | 01  | 16
          f32  | 1,16,15,32  | 3,3,32,32   | 1,14,12,32 | size=3x3 pad=0_0x0_-1                         | 01  | 1
          bf16 | 1,14,14,32  | 3,3,32,48   | 1,7,7,48   | size=3x3 stride=2x2 pad=0_1x0_1               | 01  | 1
          bf16 | 1,10,10,100 | 1,1,100,80  | 1,10,10,80 | size=1x1                                      | 01  | 1
          """)
  void unusualConvolutions(
      String type,
      String input,
      String kernel,
      String output,
      String window,
      String axes,
      int groups) {
    check(
        """
        e { x = %1$s[%2$s] parameter(0)
          w = %1$s[%3$s] parameter(1)
          residual = %1$s[%4$s] parameter(2)
          sums = %1$s[%4$s] convolution(x, w), window={%5$s}, dim_labels=b%6$sf_%6$sio->b%6$sf, feature_group_count=%7$d
          y = %1$s[%4$s] add(sums, residual) }"""
            .formatted(type, input, kernel, output, window, axes, groups),
        arguments -> arguments);
  }

  @Test
  void anInvertedResidualBlockIsOneKernel() {
    Layers layers = new Layers(new Random(0));
    String x = layers.parameter("x", "f32", 1, 26, 24, 16);
    String y = layers.clipped(layers.convolution(x, 64, 1, 1, 0, 1, ""));
    y = layers.clipped(layers.convolution(y, 64, 3, 1, 1, 64, ""));
    layers.apply("add", layers.convolution(y, 16, 1, 1, 0, 1, ""), x);
    assertThat(check(layers.text(), arguments -> arguments))
        .isSubsetOf("convolution+convolution+convolution");
  }

  @ParameterizedTest
  @CsvSource({"1, 25, 26", "2, 12, 13", "1, 4, 130"})
  void winogradKeepsWhatIsNotFiniteWhereItBelongs(int batch, int height, int width) {
    Layers layers = new Layers(new Random(0));
    String x = layers.parameter("x", "f32", batch, height, width, 32);
    layers.biased(layers.convolution(x, 32, 3, 1, 1, 1, ""));
    Set<String> kinds =
        check(
            layers.text(),
            arguments -> {
              double[] values = arguments.getFirst().toDoubles();
              values[7] = Double.POSITIVE_INFINITY;
              values[values.length - 40] = Double.NaN;
              // It overflows in the transforms, but not in the sums.
              values[values.length / 2] = 0x1p126;
              arguments.set(0, ArrayLiteral.ofDoubles(arguments.getFirst().shape(), values));
              return arguments;
            });
    assertThat(kinds).isSubsetOf("winograd");
  }

  @Test
  void anInfiniteWeightMeetsThePadding() {
    Layers layers = new Layers(new Random(0));
    layers.convolution(layers.parameter("x", "f32", 1, 12, 12, 32), 32, 3, 1, 1, 1, "");
    check(
        layers.text(),
        arguments -> {
          arguments.get(1).setLong(3, Float.floatToRawIntBits(Float.NEGATIVE_INFINITY));
          return arguments;
        });
  }

  @Test
  void theHighestPrecisionSumsDirectly() {
    Layers layers = new Layers(new Random(0));
    String x = layers.parameter("x", "f32", 1, 12, 12, 32);
    layers.convolution(x, 32, 3, 1, 1, 1, ", operand_precision={highest,highest}");
    assertThat(check(layers.text(), arguments -> arguments)).isSubsetOf("convolution");
  }

  @ParameterizedTest
  @CsvSource({"f32, 1", "f32, 4", "bf16, 4"})
  void aDecodingStepAttendsToItsCache(String type, int queries) {
    String hlo =
        """
        e {
          q = T[2,Q,64] parameter(0)
          keys = T[99,2,64] parameter(1)
          values = T[99,2,64] parameter(2)
          new = T[1,2,64] parameter(3)
          k = T[100,2,64] concatenate(keys, new), dimensions={0}
          v = T[100,2,64] concatenate(values, new), dimensions={0}
          s = T[2,Q,100] dot(q, k), lhs_batch_dims={0}, rhs_batch_dims={1}, lhs_contracting_dims={2}, rhs_contracting_dims={2}
          ROOT o = T[2,Q,64] dot(s, v), lhs_batch_dims={0}, rhs_batch_dims={1}, lhs_contracting_dims={2}, rhs_contracting_dims={0}
        }""";
    check(hlo.replace("T[", type + "[").replace("Q", "" + queries), arguments -> arguments);
  }

  @ParameterizedTest
  @CsvSource({"w", "matrix"})
  void aLoopPacksWhatItDoesNotChange(String name) {
    String hlo =
        """
        test { s = (s32[], f32[5,100], f32[100,100]) parameter(0)
          i = s32[] get-tuple-element(s), index=0
          n = s32[] constant(20)
          ROOT more = pred[] compare(i, n), direction=LT }
        step { s = (s32[], f32[5,100], f32[100,100]) parameter(0)
          i = s32[] get-tuple-element(s), index=0
          h = f32[5,100] get-tuple-element(s), index=1
          m = f32[100,100] get-tuple-element(s), index=2
          one = s32[] constant(1)
          j = s32[] add(i, one)
          p = f32[5,100] dot(h, m), lhs_contracting_dims={1}, rhs_contracting_dims={1}
          g = f32[5,100] sign(p)
          ROOT t = (s32[], f32[5,100], f32[100,100]) tuple(j, g, m) }
        ENTRY e { x = f32[5,100] parameter(0)
          NAME = f32[100,100] parameter(1)
          zero = s32[] constant(0)
          t = (s32[], f32[5,100], f32[100,100]) tuple(zero, x, NAME)
          l = (s32[], f32[5,100], f32[100,100]) while(t), condition=test, body=step
          ROOT r = f32[5,100] get-tuple-element(l), index=1 }""";
    assertThat(check(hlo.replace("NAME", name), arguments -> arguments))
        .isSubsetOf(name.equals("w") ? Set.of("gemm") : Set.of("gemm", "loop"));
  }

  @ParameterizedTest
  @CsvSource({
    "s8, s8, w, 1, 2051, 100",
    "s8, s8, w, 30, 130, 70",
    "u8, s8, w, 7, 1030, 16",
    "s8, u8, w, 3, 64, 300",
    "u8, u8, w, 9, 301, 33",
    "s8, s8, unbound, 20, 99, 40",
    "u8, u8, unbound, 1, 600, 120"
  })
  void bytesAreMultipliedExactly(
      String left, String right, String name, long rows, long depth, long columns) {
    Layers layers = new Layers(new Random(0));
    String x = layers.parameter("x", left, 2, rows, depth);
    String w = layers.parameter(name, right, depth, 2, columns);
    layers.add(
        "s32",
        List.of(2L, rows, columns),
        "dot(%s, %s), lhs_batch_dims={0}, rhs_batch_dims={1}, lhs_contracting_dims={2}, rhs_contracting_dims={0}"
            .formatted(x, w));
    check(layers.text(), arguments -> arguments);
  }

  @ParameterizedTest
  @CsvSource({"f32, 1", "bf16, 9"})
  void aLayerOfAStackIsReadWhereItLies(String type, int rows) {
    String hlo =
        """
        e { x = f32[R,100] parameter(0)
          i = s32[] parameter(1)
          w = T[3,100,128] parameter(2)
          zero = s32[] constant(0)
          layer = T[1,100,128] dynamic-slice(w, i, zero, zero), dynamic_slice_sizes={1,100,128}
          narrow = T[100,128] reshape(layer)
          matrix = f32[100,128] convert(narrow)
          y = f32[R,128] dot(x, matrix), lhs_contracting_dims={1}, rhs_contracting_dims={0} }""";
    for (int layer : List.of(-1, 1, 7)) {
      check(
          hlo.replace("T[", type + "[").replace("R", "" + rows),
          arguments -> {
            arguments.get(1).setLong(0, layer);
            return arguments;
          });
    }
  }

  @ParameterizedTest
  @CsvSource({"f32, 0, 200, 300", "f64, 1, 193, 200"})
  void aProductWithItsOwnTransposeIsWhole(String type, int contracted, long side, long depth) {
    Layers layers = new Layers(new Random(0));
    String x =
        layers.parameter("x", type, contracted == 0 ? List.of(depth, side) : List.of(side, depth));
    layers.biased(
        layers.add(
            type,
            List.of(side, side),
            "dot(%1$s, %1$s), lhs_contracting_dims={%2$d}, rhs_contracting_dims={%2$d}"
                .formatted(x, contracted)));
    check(layers.text(), arguments -> arguments);
  }

  @ParameterizedTest
  @CsvSource({"'q, k', '6,5,40'", "'k, q', '6,40,5'"})
  void repeatedKeysMeetEachOfTheirQueries(String factors, String sizes) {
    check(
        """
        e { q = f32[5,6,8] parameter(0)
          keys = f32[40,2,8] parameter(1)
          spread = f32[40,2,3,8] broadcast(keys), dimensions={0,1,3}
          k = f32[40,6,8] reshape(spread)
          s = f32[%s] dot(%s), lhs_batch_dims={1}, rhs_batch_dims={1}, lhs_contracting_dims={2}, rhs_contracting_dims={2} }"""
            .formatted(sizes, factors),
        arguments -> arguments);
  }

  @ParameterizedTest
  @CsvSource({"c64, f32", "c128, f64"})
  void aComplexProductIsRealOnes(String type, String part) {
    String hlo =
        """
        e { xr = P[2,30,40] parameter(0)
          xi = P[2,30,40] parameter(1)
          wr = P[20,2,40] parameter(2)
          wi = P[20,2,40] parameter(3)
          x = T[2,30,40] complex(xr, xi)
          w = T[20,2,40] complex(wr, wi)
          y = T[2,30,20] dot(x, w), lhs_batch_dims={0}, rhs_batch_dims={1}, lhs_contracting_dims={2}, rhs_contracting_dims={2} }""";
    assertThat(
            check(hlo.replace("T[", type + "[").replace("P[", part + "["), arguments -> arguments))
        .anyMatch(kind -> kind.contains("gemm"));
  }

  private static void forEachSeed(Function<Layers, Layers> builder) {
    for (int seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++) {
      Random random = new Random(seed * 7919L);
      Layers layers;
      do {
        layers = builder.apply(new Layers(random));
      } while (layers.work == 0 || layers.work > MAX_WORK);
      check(layers.text(), arguments -> arguments);
    }
  }

  private static Layers dense(Layers layers) {
    long rows = layers.oneOf(1, 1, 2, 3, 4, 7, 8, 16, 29, 32, 64, 130, 700);
    long depth = layers.oneOf(5, 64, 130, 300, 768, 5000);
    long columns = layers.oneOf(8, 17, 48, 64, 96, 100, 257, 520, 2100);
    String stored = layers.oneOf("f32", "f32", "f32", "bf16", "f16", "s8", "u8", "s4", "u4");
    String type = stored.endsWith("16") ? layers.oneOf("f32", stored) : "f32";
    List<Long> batch = layers.oneOf(0, 0, 0, 1) == 0 ? List.of() : List.of(3L);
    boolean rowsFirst = layers.oneOf(true, true, false);
    boolean depthFirst = layers.oneOf(true, false);
    String x =
        layers.parameter(
            "x", type, join(batch, rowsFirst ? List.of(rows, depth) : List.of(depth, rows)));
    String w =
        layers.parameter(
            layers.oneOf("w", "w", "w", "unbound"),
            stored,
            join(batch, depthFirst ? List.of(depth, columns) : List.of(columns, depth)));
    w = layers.converted(w, type);
    if (!stored.contains("f")) {
      w = layers.perhapsScaled(w, batch.size() + (depthFirst ? 0 : 1));
    }
    int xDepth = batch.size() + (rowsFirst ? 1 : 0);
    int wDepth = batch.size() + (depthFirst ? 0 : 1);
    boolean weightsLeft = layers.oneOf(false, false, true);
    String y =
        layers.add(
            type,
            join(batch, weightsLeft ? List.of(columns, rows) : List.of(rows, columns)),
            "dot(%s, %s), lhs_contracting_dims={%d}, rhs_contracting_dims={%d}%s"
                .formatted(
                    weightsLeft ? w : x,
                    weightsLeft ? x : w,
                    weightsLeft ? wDepth : xDepth,
                    weightsLeft ? xDepth : wDepth,
                    batch.isEmpty() ? "" : ", lhs_batch_dims={0}, rhs_batch_dims={0}"));
    layers.work = rows * depth * columns * (batch.isEmpty() ? 1 : 3);
    layers.anyEpilogue(y, true);
    return layers;
  }

  private static Layers convolutions(Layers layers) {
    String y =
        layers.parameter(
            "x",
            "f32",
            layers.oneOf(1, 1, 2),
            layers.oneOf(3, 7, 14, 30),
            layers.oneOf(4, 7, 13, 33),
            layers.oneOf(3, 16, 24, 32, 200));
    for (int count = layers.oneOf(1, 2, 3); count > 0; count--) {
      long features = layers.sizes(y).getLast();
      boolean depthwise = layers.oneOf(false, false, true);
      int size = layers.oneOf(1, 3, 3, 3, 5, 9);
      y =
          layers.convolution(
              y,
              depthwise ? features : layers.oneOf(8, 24, 32, 48, 80, 144),
              size,
              layers.oneOf(1, 1, 2),
              size / 2 + layers.oneOf(0, 0, 1),
              depthwise ? features : 1,
              // A later layer would magnify the rounding.
              count > 1 ? ", operand_precision={highest,highest}" : "");
      y = count > 1 ? layers.clipped(y) : layers.anyEpilogue(y, false);
    }
    return layers;
  }

  private static List<Long> join(List<Long> first, List<Long> second) {
    List<Long> all = new ArrayList<>(first);
    all.addAll(second);
    return all;
  }

  /** Gives the kinds of the kernels that ran. */
  private static Set<String> check(
      String hlo, Function<List<ArrayLiteral>, List<ArrayLiteral>> adjust) {
    Engine first = ENGINES.get(CpuPath.PORTABLE.toString());
    Executable reference = first.compile(hlo, CompileOptions.on("reference"));
    Random random = new Random(hlo.hashCode());
    List<ArrayLiteral> generated = new ArrayList<>();
    for (Shape shape : reference.signature().parameters()) {
      generated.add(integers(random, shape.asArray()));
    }
    List<ArrayLiteral> arguments = adjust.apply(generated);
    Literal expected = first.run(reference, arguments.toArray(Literal[]::new));
    Map<Integer, Value> weights = new HashMap<>();
    List<Value> inputs = new ArrayList<>();
    for (int i = 0; i < arguments.size(); i++) {
      if (reference.signature().parameterNames().get(i).startsWith("w")) {
        weights.put(i, Value.of(arguments.get(i)));
      } else {
        inputs.add(Value.of(arguments.get(i)));
      }
    }
    Set<String> kinds = new TreeSet<>();
    ENGINES.forEach(
        (path, engine) -> {
          try {
            engine
                .models()
                .publication("m", engine.compile(hlo))
                .weights(weights)
                .batching(false)
                .publish();
            try (ModelLease model = engine.models().lease("m")) {
              var result = model.call(inputs).options(it -> it.profile(true)).run();
              boolean rounds =
                  result.profile().orElseThrow().kernels().stream()
                      .anyMatch(it -> it.name().contains("winograd"));
              (rounds ? WINOGRAD : Tolerance.EXACT).assertClose(result.literal(), expected);
              for (Profile.KernelTime kernel : result.profile().orElseThrow().kernels()) {
                kinds.add(kernel.name().replaceFirst("\\.\\d+$", ""));
              }
            }
          } catch (AssertionError | RuntimeException e) {
            throw new AssertionError(path + ": " + e.getMessage() + "\n" + hlo, e);
          }
        });
    return kinds;
  }

  private static ArrayLiteral integers(Random random, ArrayShape shape) {
    ElementType type = shape.type();
    if (type.isFloat()) {
      return ArrayLiteral.ofDoubles(
          shape, random.ints(shape.elementCount(), -3, 4).asDoubleStream().toArray());
    }
    ArrayLiteral array = ArrayLiteral.allocate(shape);
    for (long i = 0; i < shape.elementCount(); i++) {
      array.setLong(i, type.wrap(random.nextInt()));
    }
    return array;
  }
}
