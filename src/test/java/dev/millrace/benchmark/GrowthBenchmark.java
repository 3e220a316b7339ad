package dev.millrace.benchmark;

import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import java.util.Collections;
import java.util.function.IntFunction;
import java.util.function.ToDoubleFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Times programs whose cost could easily outgrow their work, at two sizes ten times apart. */
public final class GrowthBenchmark {
  private static final int ROUNDS = 20;

  /** The result is one element, and the buffer is filled once. */
  private static final String BRANCHES =
      """
      keep { p = (s32[], s32[%1$d]) parameter(0)  v = get-tuple-element(p), index=1 }
      mark {
        p = (s32[], s32[%1$d]) parameter(0)
        i = get-tuple-element(p), index=0
        v = get-tuple-element(p), index=1
        u = dynamic-update-slice(v, s32[1] reshape(i), and(i, s32[] constant(4095)))
      }
      more {
        p = (s32[], s32[%1$d]) parameter(0)
        i = get-tuple-element(p), index=0
        go = compare(i, s32[] constant(1000000)), direction=LT
      }
      turn {
        p = (s32[], s32[%1$d]) parameter(0)
        i = get-tuple-element(p), index=0
        one = s32[] constant(1)
        u = conditional(and(i, one), p, p), branch_computations={keep, mark}
        t = tuple(add(i, one), u)
      }
      ENTRY main {
        b = s32[%1$d] broadcast(s32[] parameter(0)), dimensions={}
        l = while(tuple(s32[] constant(0), b)), condition=more, body=turn
        v = get-tuple-element(l), index=1
        r = slice(v), slice={[7:8]}
      }
      """;

  private GrowthBenchmark() {}

  public static void main(String[] arguments) {
    report(
        "A million branches in a loop, by the buffer",
        40_000,
        BRANCHES::formatted,
        GrowthBenchmark::run);
    report(
        "A running maximum with its index, by length",
        40_000,
        GrowthBenchmark::runningMaximum,
        GrowthBenchmark::run);
    report(
        "Compiling a chain of shuffles, by its length",
        14,
        GrowthBenchmark::shuffles,
        GrowthBenchmark::compile);
  }

  private static String runningMaximum(int length) {
    return """
        best {
          a = f32[] parameter(0)  i = s32[] parameter(1)
          b = f32[] parameter(2)  j = s32[] parameter(3)
          stays = compare(a, b), direction=GT
          r = tuple(select(stays, a, b), select(stays, i, j))
        }
        ENTRY main {
          x = f32[%1$d] parameter(0)
          i = s32[%1$d] iota(), iota_dimension=0
          r = reduce-window(x, i, f32[] constant(-inf), s32[] constant(0)),
            window={size=%1$d pad=%2$d_0}, to_apply=best
        }
        """
        .formatted(length, length - 1);
  }

  private static String shuffle(int number) {
    return """
        t%1$d = f32[35,33] transpose(f32[33,35] reshape(c%2$d)), dimensions={1,0}
        c%1$d = f32[15,77] reshape(t%1$d)
        """
        .formatted(number, number - 1);
  }

  private static String shuffles(int count) {
    return IntStream.range(0, count)
        .mapToObj(i -> shuffle(i + 1))
        .collect(Collectors.joining("", "c0 = f32[15,77] parameter(0)\n", ""));
  }

  private static void report(
      String name, int size, IntFunction<String> program, ToDoubleFunction<String> millis) {
    double small = Double.POSITIVE_INFINITY;
    double large = Double.POSITIVE_INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
      large = Math.min(large, millis.applyAsDouble(program.apply(10 * size)));
      small = Math.min(small, millis.applyAsDouble(program.apply(size)));
    }
    System.out.printf(
        "%-46s %,7d: %7.2f ms  %,8d: %7.2f ms  ratio %4.1f%n",
        name, size, small, 10 * size, large, large / small);
  }

  private static double run(String text) {
    try (Engine engine = Engine.create()) {
      Executable executable = engine.compile(text, CompileOptions.on("cpu"));
      return Collections.min(
          engine.invoke(executable).randomArguments().repeat(5).run().executeMillis());
    }
  }

  // A new engine has nothing cached.
  private static double compile(String text) {
    try (Engine engine = Engine.create()) {
      return engine.executables().compile(text, CompileOptions.on("cpu")).compileMillis();
    }
  }
}
