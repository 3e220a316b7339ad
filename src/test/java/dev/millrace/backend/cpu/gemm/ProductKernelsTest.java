package dev.millrace.backend.cpu.gemm;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.backend.cpu.CpuPath;
import dev.millrace.compiler.kernel.Convolution;
import dev.millrace.compiler.kernel.Gemm;
import dev.millrace.compiler.kernel.Operation;
import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.eval.Effects;
import dev.millrace.eval.Evaluator;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.ConvolutionDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Origin;
import dev.millrace.hlo.Precision;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** The values are small integers, so every order of summing gives the same bits. */
class ProductKernelsTest {
  private static final int SEEDS = Integer.getInteger("products.seeds", 150);
  private static final long[] SIZES = {
    1, 1, 2, 3, 5, 8, 13, 16, 31, 48, 64, 77, 130, 257, 400, 801, 2100
  };
  private static final int MAX_MULTIPLICATIONS = 12_000_000;

  @Test
  void gemmMatchesThreeLoops() {
    for (long seed = 0; seed < SEEDS; seed++) {
      Random random = new Random(seed);
      int m, n, k, batches;
      do {
        m = size(random);
        n = size(random);
        k = size(random);
        batches = random.nextInt(3) == 0 ? 3 : 1;
      } while ((long) m * n * k * batches > MAX_MULTIPLICATIONS);
      Gemm.Strides a = strides(random, m, k);
      Gemm.Strides b = strides(random, k, n);
      Gemm.Strides c = new Gemm.Strides(n + (random.nextInt(4) == 0 ? 3L : 0L), 1);
      Gemm.Batch batch =
          new Gemm.Batch(
              batches, span(a, m, k), random.nextInt(3) == 0 ? 0 : span(b, k, n), m * c.row());
      ElementType type = type(random);
      ArrayLiteral left = integers(random, ArrayShape.of(type, batches * batch.aStride()));
      ArrayLiteral right = integers(random, ArrayShape.of(type, batches * span(b, k, n)));
      ArrayLiteral before = integers(random, ArrayShape.of(type, batches * batch.cStride()));
      double[] x = left.toDoubles();
      double[] y = right.toDoubles();
      double[] expected = before.toDoubles();
      for (int point = 0; point < batches * m * n; point++) {
        int[] at = {point / (m * n), point / n % m, point % n};
        double sum = 0;
        for (int step = 0; step < k; step++) {
          sum +=
              x[(int) (at[0] * batch.aStride() + at[1] * a.row() + step * a.column())]
                  * y[(int) (at[0] * batch.bStride() + step * b.row() + at[2] * b.column())];
        }
        expected[(int) (at[0] * batch.cStride() + at[1] * c.row() + at[2])] = sum;
      }
      check(
          seed,
          new Gemm(
              type,
              RightFactor.plain(type),
              type,
              List.of(batch),
              m,
              n,
              k,
              a,
              b,
              c,
              Precision.DEFAULT,
              0,
              false),
          left,
          right,
          before,
          ArrayLiteral.ofDoubles(before.shape(), expected));
    }
  }

  @Test
  void convolutionMatchesTheEvaluator() {
    for (long seed = 0; seed < SEEDS; seed++) {
      Random random = new Random(seed);
      int rank = random.nextInt(4);
      List<Long> sizes = new ArrayList<>();
      List<WindowDimension> window = new ArrayList<>();
      while (window.size() < rank) {
        WindowDimension w =
            new WindowDimension(
                random.nextLong(1, 4),
                random.nextLong(1, 3),
                random.nextLong(-1, 3),
                random.nextLong(-1, 3),
                random.nextInt(4) == 0 ? 2 : 1,
                random.nextInt(4) == 0 ? 2 : 1,
                false);
        long size = random.nextLong(1, 24 / rank);
        if (w.outputSize(size) > 0) {
          sizes.add(size);
          window.add(w);
        }
      }
      ElementType type = type(random);
      boolean depthwise = seed % 5 == 0;
      long groups =
          depthwise
              ? (seed % 50 == 0 && rank < 2 ? 1100 : 2 + seed % 37)
              : random.nextInt(4) == 0 ? 2 : 1;
      Convolution convolution =
          new Convolution(
              type,
              RightFactor.plain(type),
              type,
              random.nextLong(1, 4),
              sizes,
              depthwise ? groups : groups * random.nextLong(1, 12),
              depthwise ? groups : groups * random.nextLong(1, 75),
              groups,
              window,
              Precision.DEFAULT,
              Optional.empty());
      List<Long> taps = new ArrayList<>(window.stream().map(WindowDimension::size).toList());
      taps.addAll(List.of(convolution.inputFeatures() / groups, convolution.outputFeatures()));
      ArrayLiteral input = integers(random, image(convolution, sizes, convolution.inputFeatures()));
      ArrayLiteral kernel = integers(random, ArrayShape.of(type, taps));
      ArrayShape output =
          image(convolution, convolution.outputSizes(), convolution.outputFeatures());
      check(
          seed,
          convolution,
          input,
          kernel,
          integers(random, output),
          evaluate(convolution, input, kernel, output));
    }
  }

  private static ArrayLiteral evaluate(
      Convolution convolution, ArrayLiteral input, ArrayLiteral kernel, ArrayShape output) {
    int rank = convolution.window().size();
    List<Integer> spatial = IntStream.rangeClosed(1, rank).boxed().toList();
    ConvolutionDimensions labels =
        new ConvolutionDimensions(
            0,
            rank + 1,
            spatial,
            rank,
            rank + 1,
            IntStream.range(0, rank).boxed().toList(),
            0,
            rank + 1,
            spatial);
    List<Instruction> operands =
        List.of(input, kernel).stream()
            .map(
                value ->
                    new Instruction(
                        "c",
                        Opcode.CONSTANT,
                        value.shape(),
                        List.of(),
                        new Attributes.Constant(value),
                        Origin.NONE))
            .toList();
    Attributes attributes =
        new Attributes.Convolution(
            convolution.window(), labels, convolution.groups(), 1, Precision.DEFAULT);
    return new Evaluator(Effects.none())
        .evaluate(
            new Instruction("r", Opcode.CONVOLUTION, output, operands, attributes, Origin.NONE),
            List.of(input, kernel))
        .asArray();
  }

  private static void check(
      long seed,
      Operation operation,
      ArrayLiteral left,
      ArrayLiteral right,
      ArrayLiteral before,
      ArrayLiteral expected) {
    for (CpuPath path : CpuPath.all()) {
      ArrayLiteral result = ArrayLiteral.allocate(before.shape());
      result.data().copyFrom(before.data());
      path.run(operation, List.of(left, right, result));
      assertThat(result).as("seed %d on %s: %s", seed, path, operation).isEqualTo(expected);
    }
  }

  private static ArrayShape image(Convolution convolution, List<Long> sizes, long features) {
    List<Long> dimensions = new ArrayList<>(sizes);
    dimensions.addFirst(convolution.batch());
    dimensions.add(features);
    return ArrayShape.of(convolution.inputType(), dimensions);
  }

  private static ArrayLiteral integers(Random random, ArrayShape shape) {
    return ArrayLiteral.ofDoubles(
        shape, random.ints(shape.elementCount(), -3, 4).asDoubleStream().toArray());
  }

  private static ElementType type(Random random) {
    return random.nextInt(4) == 0 ? ElementType.F64 : ElementType.F32;
  }

  private static int size(Random random) {
    return (int) SIZES[random.nextInt(SIZES.length)];
  }

  private static Gemm.Strides strides(Random random, long rows, long columns) {
    long slack = random.nextInt(3);
    return random.nextBoolean()
        ? new Gemm.Strides(columns + slack, 1)
        : new Gemm.Strides(1, rows + slack);
  }

  private static long span(Gemm.Strides strides, long rows, long columns) {
    return (rows - 1) * strides.row() + (columns - 1) * strides.column() + 1;
  }
}
