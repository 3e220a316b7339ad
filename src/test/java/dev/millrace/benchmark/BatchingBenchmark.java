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
import java.util.stream.Stream;

/**
 * What batching gains, without HTTP: the answers a second of one caller and of sixteen, with and
 * without it. Rounds alternate, and each figure is the median of its rounds.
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
    System.out.println("Answers a second        1 caller            16 callers");
    System.out.println("                       alone batched ratio   alone batched  over 1 caller");
    for (String name : arguments.length == 0 ? List.of("dense") : List.of(arguments)) {
      Program program = name.equals("dense") ? Program.of(dense()) : Program.read(Path.of(name));
      try (Engine engine =
          Engine.builder().defaultPlatform(System.getProperty("platform", "cpu")).build()) {
        new BatchingBenchmark(engine, program).measure(Path.of(name).getFileName().toString());
      }
    }
  }

  private void measure(String name) {
    warm();
    double[][] rates = new double[4][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
      for (int i = 0; i < rates.length; i++) {
        rates[i][round] = rate(i % 2 == 0 ? "alone" : "batched", i < 2 ? 1 : CROWD);
      }
    }
    double[] r = Stream.of(rates).mapToDouble(BatchingBenchmark::median).toArray();
    System.out.printf(
        "%-20s %7.1f %7.1f %5.2f %7.1f %7.1f %5.1f%n",
        name, r[0], r[1], r[1] / r[0], r[2], r[3], r[3] / r[1]);
    status().runsAlone().ifPresent(reason -> System.out.println("  runs alone: " + reason));
  }

  /** Until the size that the crowd needs has compiled. */
  private void warm() {
    rate("alone", 1);
    for (int round = 0; round < 30 && status().runsAlone().isEmpty(); round++) {
      rate("batched", CROWD);
      if (!status().statistics().batches().tailMap(CROWD / 2 + 1).isEmpty()) {
        return;
      }
    }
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
            try (ModelLease lease = engine.models().lease(model)) {
              lease.call(inputs).run();
            }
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
