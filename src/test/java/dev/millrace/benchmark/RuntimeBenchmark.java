package dev.millrace.benchmark;

import static dev.millrace.engine.Programs.s32;

import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Invocation;
import dev.millrace.engine.Job;
import dev.millrace.engine.Programs;
import dev.millrace.status.OutfeedPage;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.format.RandomLiterals;
import dev.millrace.tensor.format.ShapeText;
import java.time.Duration;
import java.util.OptionalLong;
import java.util.function.IntConsumer;

/**
 * What the runtime itself costs, without HTTP: feed steps, collectives and small executions a
 * second, and what separate streams gain over one. Each figure is the best of a few rounds. The one
 * argument is the platform, by default {@code cpu}.
 */
public final class RuntimeBenchmark {
  private static final int ROUNDS = 4;
  private static final int LARGE_STEPS = 100;
  private static final String MEBI = "f32[1048576]";

  /** Work for one core, so that on a CPU the copies have another to run on. */
  private static final String SERIAL_LOOP =
      """
      HloModule fed
      unfinished {
        state = (s32[], f32[]) parameter(0)
        count = s32[] get-tuple-element(state), index=0
        limit = s32[] constant(500000)
        ROOT go = pred[] compare(count, limit), direction=LT
      }
      root {
        state = (s32[], f32[]) parameter(0)
        count = s32[] get-tuple-element(state), index=0
        x = f32[] get-tuple-element(state), index=1
        one = s32[] constant(1)
        two = f32[] constant(2)
        next = s32[] add(count, one)
        more = f32[] add(x, two)
        y = f32[] sqrt(more)
        ROOT after = (s32[], f32[]) tuple(next, y)
      }
      """;

  private static final String SERIAL_STEP =
      """
      head = f32[1] slice(value), slice={[0:1]}
      seed = f32[] reshape(head)
      none = s32[] constant(0)
      initial = (s32[], f32[]) tuple(none, seed)
      final = (s32[], f32[]) while(initial), condition=unfinished, body=root
      found = f32[] get-tuple-element(final), index=1
      piece = f32[1] reshape(found)
      out = %s dynamic-update-slice(value, piece, none)
      """
          .formatted(MEBI);

  private final Engine engine;
  private final CompileOptions options;

  private RuntimeBenchmark(Engine engine, String platform) {
    this.engine = engine;
    options = CompileOptions.on(platform);
  }

  public static void main(String[] arguments) {
    String platform = arguments.length > 0 ? arguments[0] : "cpu";
    try (Engine separate = Engine.create();
        Engine single = Engine.builder().transfers(false, false).build()) {
      RuntimeBenchmark usual = new RuntimeBenchmark(separate, platform);
      report(
          "server-fed echo of a scalar",
          usual.serverFed(Programs.echo("s32[]"), s32(1), 1, 200_000));
      report("client-fed echo of a scalar", usual.clientFed(30_000));
      report("executions of a tiny module", usual.tinyExecutions(20_000));
      if (separate.devices().stream().filter(it -> it.platform().equals(platform)).count() >= 4) {
        report(
            "all-reduce of a scalar, 4 replicas",
            usual.serverFed(Programs.summing("s32[]"), s32(1), 4, 5000));
      }
      RuntimeBenchmark serial = new RuntimeBenchmark(single, platform);
      String heavy = Programs.feedLoop(MEBI, SERIAL_STEP).replace("HloModule fed", SERIAL_LOOP);
      Literal batch = new RandomLiterals(0).next(ShapeText.parse(MEBI));
      reportGain(
          "4 MiB steps, one batch",
          usual.serverFed(heavy, batch, 1, LARGE_STEPS),
          serial.serverFed(heavy, batch, 1, LARGE_STEPS));
      reportGain(
          "4 MiB steps, random batches", usual.randomlyFed(heavy), serial.randomlyFed(heavy));
    }
  }

  private double serverFed(String hlo, Literal value, int replicas, int steps) {
    Invocation call = invoke(hlo).replicas(replicas);
    return perSecond(steps, n -> readToTheEnd(call.arguments(s32(n)).infeed(value, n).submit()));
  }

  private double randomlyFed(String hlo) {
    Invocation call = invoke(hlo);
    return perSecond(
        LARGE_STEPS, n -> readToTheEnd(call.arguments(s32(n)).randomInfeed(n).submit()));
  }

  private double clientFed(int steps) {
    Invocation call = invoke(Programs.echo("s32[]"));
    return perSecond(
        steps,
        n -> {
          Job job = call.arguments(s32(n)).submit();
          for (int i = 0; i < n; i++) {
            job.feed(s32(i));
          }
          readToTheEnd(job);
        });
  }

  private double tinyExecutions(int count) {
    String hlo = Programs.adding(1);
    return perSecond(
        count,
        n -> {
          for (int i = 0; i < n; i++) {
            invoke(hlo).arguments(Programs.f32s(i, 2, 3)).run();
          }
        });
  }

  private Invocation invoke(String hlo) {
    return engine.invoke(engine.compile(hlo, options));
  }

  private void readToTheEnd(Job job) {
    OutfeedPage page = job.poll(OptionalLong.of(0), 10_000, Duration.ZERO);
    while (!page.done()) {
      page = job.poll(OptionalLong.of(page.next()), 10_000, Duration.ofSeconds(1));
    }
    job.join();
    engine.jobs().delete(job);
  }

  private static double perSecond(int count, IntConsumer work) {
    double best = 0;
    for (int round = 0; round < ROUNDS; round++) {
      long start = System.nanoTime();
      work.accept(count);
      best = Math.max(best, count * 1e9 / (System.nanoTime() - start));
    }
    return best;
  }

  private static void report(String what, double perSecond) {
    System.out.printf("%-40s %,12.0f a second%n", what, perSecond);
  }

  private static void reportGain(String what, double separate, double single) {
    report(what, separate);
    System.out.printf("  %.2f times the %.0f of one stream%n", separate / single, single);
  }
}
