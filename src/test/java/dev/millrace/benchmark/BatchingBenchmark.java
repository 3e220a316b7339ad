package dev.millrace.benchmark;

import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.Value;
import dev.millrace.engine.model.Caller;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.engine.model.VersionStatus;
import dev.millrace.frontend.Program;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.Signature;
import dev.millrace.tensor.format.RandomLiterals;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;

/**
 * What batching gains, without HTTP: the answers a second of one caller and of sixteen, with and
 * without it, and the device memory that its sizes add. The two sides alternate, call by call or
 * round by round, and each figure is a median.
 *
 * <p>The arguments are programs, whose parameters are weights unless their names start with {@code
 * input}; {@code dense} stands for a network of four layers, 4096 wide, and is the default. {@code
 * -Dplatform}, {@code -Drounds} and {@code -Dseconds} (of one round) change the rest.
 */
public final class BatchingBenchmark {
  private static final int CROWD = 16;
  private static final int ROUNDS = Integer.getInteger("rounds", 5);
  private static final double SECONDS = Double.parseDouble(System.getProperty("seconds", "1.5"));

  private final Engine engine;
  private final List<Value> inputs = new ArrayList<>();

  private BatchingBenchmark(Engine engine, Program program) {
    this.engine = engine;
    Executable executable = engine.compile(program);
    Signature signature = executable.signature();
    RandomLiterals random = new RandomLiterals(1);
    Map<Integer, Value> weights = new HashMap<>();
    for (int i = 0; i < signature.parameters().size(); i++) {
      Value value = Value.of(small(random.nextArray(signature.parameters().get(i).asArray())));
      if (signature.parameterNames().get(i).startsWith("input")) {
        inputs.add(value);
      } else {
        weights.put(i, value);
      }
    }
    engine.models().publication("batched", executable).weights(weights).publish();
    try (ModelLease batched = engine.models().lease("batched")) {
      engine.models().publication("alone", executable).weightsOf(batched).batching(false).publish();
    }
  }

  public static void main(String[] arguments) throws IOException {
    System.out.println("Answers a second           1 caller               16 callers");
    System.out.println(
        "                         off      on ratio     off      on over 1   MiB added");
    for (String name : arguments.length == 0 ? List.of("dense") : List.of(arguments)) {
      Program program = name.equals("dense") ? Program.of(dense()) : Program.read(Path.of(name));
      try (Engine engine =
          Engine.builder().defaultPlatform(System.getProperty("platform", "cpu")).build()) {
        new BatchingBenchmark(engine, program).measure(Path.of(name).getFileName().toString());
      }
    }
  }

  private void measure(String name) {
    rate("alone", 1);
    long before = usedBytes();
    warm();
    double[] lone = loneRates();
    double[][] rounds = new double[2][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
      rounds[0][round] = rate("alone", CROWD);
      rounds[1][round] = rate("batched", CROWD);
    }
    System.out.printf(
        "%-20s %7.1f %7.1f %5.2f %7.1f %7.1f %6.1f %11d%n",
        name,
        lone[0],
        lone[1],
        lone[1] / lone[0],
        median(rounds[0]),
        median(rounds[1]),
        median(rounds[1]) / lone[1],
        (usedBytes() - before) >> 20);
    status().runsAlone().ifPresent(reason -> System.out.println("  runs alone: " + reason));
  }

  /** Until the size that the crowd needs has compiled. */
  private void warm() {
    for (int round = 0; round < 30 && status().runsAlone().isEmpty(); round++) {
      rate("batched", CROWD);
      if (!status().statistics().batches().tailMap(CROWD / 2 + 1).isEmpty()) {
        return;
      }
    }
  }

  /** Without batching, and with it. */
  private double[] loneRates() {
    List<DoubleStream.Builder> rates = List.of(DoubleStream.builder(), DoubleStream.builder());
    long start = System.nanoTime();
    while (System.nanoTime() - start < ROUNDS * SECONDS * 1e9) {
      for (int side = 0; side < 2; side++) {
        long before = System.nanoTime();
        call(side == 0 ? "alone" : "batched");
        rates.get(side).add(1e9 / (double) (System.nanoTime() - before));
      }
    }
    return rates.stream().mapToDouble(it -> median(it.build().toArray())).toArray();
  }

  private void call(String model) {
    try (ModelLease lease = engine.models().lease(model)) {
      lease.call(inputs).run();
    }
  }

  private long usedBytes() {
    return engine.devices().stream().mapToLong(it -> it.memory().usedBytes()).max().orElse(0);
  }

  private VersionStatus status() {
    return engine.models().status("batched", Caller.DEFAULT).servingVersion().orElseThrow();
  }

  private double rate(String model, int callers) {
    LongAdder answers = new LongAdder();
    long start = System.nanoTime();
    Runnable caller =
        () -> {
          while (System.nanoTime() - start < SECONDS * 1e9) {
            call(model);
            answers.increment();
          }
        };
    try (ExecutorService threads = Executors.newCachedThreadPool()) {
      Stream.generate(() -> CompletableFuture.runAsync(caller, threads))
          .limit(callers)
          .toList()
          .forEach(CompletableFuture::join);
    }
    return (double) answers.sum() * 1e9 / (double) (System.nanoTime() - start);
  }

  /** Keeps deep networks finite. */
  private static ArrayLiteral small(ArrayLiteral array) {
    for (long i = 0; array.type().isFloat() && i < array.positions(); i++) {
      array.setDouble(i, array.getDouble(i) / 32);
    }
    return array;
  }

  private static String dense() {
    StringBuilder text =
        new StringBuilder("input = f32[1,4096] parameter(0)\nx0 = f32[1,4096] copy(input)\n");
    for (int layer = 1; layer <= 4; layer++) {
      text.append(
          """
          w%1$d = f32[4096,4096] parameter(%1$d)
          y%1$d = f32[1,4096] dot(x%2$d, w%1$d), lhs_contracting_dims={1}, rhs_contracting_dims={0}
          x%1$d = f32[1,4096] tanh(y%1$d)
          """
              .formatted(layer, layer - 1));
    }
    return text.toString();
  }

  private static double median(double[] values) {
    return Arrays.stream(values).sorted().toArray()[values.length / 2];
  }
}
