package dev.millrace.benchmark;

import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.FeedLoop;
import dev.millrace.engine.Invocation;
import dev.millrace.engine.Job;
import dev.millrace.engine.Value;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.OptionalInt;
import java.util.OptionalLong;
import org.apache.commons.io.file.PathUtils;

/**
 * What {@code durable} costs a feed loop that sums its batches. One client feeds and then reads.
 * The argument is a folder on the disk to measure; by default, {@code target}.
 */
public final class DurabilityBenchmark {
  private static final Duration ROUND = Duration.ofSeconds(1);
  private static final Duration WAIT = Duration.ofMinutes(1);
  static final String STEP =
      """
      sum {
        a = f32[] parameter(0)
        b = f32[] parameter(1)
        ROOT c = f32[] add(a, b)
      }
      ENTRY step {
        total = f32[] parameter(0)
        batch = f32[%d] parameter(1)
        next = f32[] reduce(batch, total), dimensions={0}, to_apply=sum
        ROOT result = (f32[], f32[]) tuple(next, next)
      }""";

  private DurabilityBenchmark() {}

  public static void main(String[] arguments) throws IOException {
    Path store =
        Files.createTempDirectory(Path.of(arguments.length > 0 ? arguments[0] : "target"), "store");
    try (Engine engine = Engine.builder().storeDirectory(store).build()) {
      System.out.println("batch bytes  a request     steps/s     durable  ratio  durable MB/s");
      for (int[] row : new int[][] {{1, 1}, {1, 64}, {16 << 10, 1}, {1 << 20, 1}}) {
        double plain = 0;
        double durable = 0;
        for (int round = 0; round < 3; round++) {
          plain = Math.max(plain, stepsPerSecond(engine, row[0], row[1], false));
          durable = Math.max(durable, stepsPerSecond(engine, row[0], row[1], true));
        }
        long bytes = (long) row[0] * Float.BYTES;
        System.out.printf(
            "%11d %10d %11.0f %11.0f %6.2f %13.1f%n",
            bytes, row[1], plain, durable, durable / plain, durable * bytes / 1e6);
      }
    } finally {
      PathUtils.deleteDirectory(store);
    }
  }

  private static double stepsPerSecond(Engine engine, int floats, int together, boolean durable) {
    CompileOptions loop =
        CompileOptions.on("cpu").withFeedLoop(new FeedLoop(1, Invocation.ENDLESS));
    Job job =
        engine
            .invoke(engine.compile(STEP.formatted(floats), loop))
            .arguments(ArrayLiteral.allocate(ArrayShape.of(ElementType.F32)))
            .durable(durable)
            .submit();
    List<Value> values =
        Collections.nCopies(
            together, Value.of(ArrayLiteral.allocate(ArrayShape.of(ElementType.F32, floats))));
    long start = System.nanoTime();
    long read = 0;
    while (System.nanoTime() - start < ROUND.toNanos()) {
      long fed = job.feed(values, OptionalInt.empty(), OptionalLong.of(read), WAIT).nextStep();
      while (read < fed) {
        read = job.poll(OptionalLong.of(read), together, WAIT).next();
      }
    }
    double rate = read * 1e9 / (System.nanoTime() - start);
    job.cancel();
    engine.jobs().delete(job);
    return rate;
  }
}
