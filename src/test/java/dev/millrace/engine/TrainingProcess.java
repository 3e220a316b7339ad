package dev.millrace.engine;

import dev.millrace.status.OutfeedPage;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.format.RandomLiterals;
import dev.millrace.tensor.format.RawFormat;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import java.util.OptionalInt;
import java.util.OptionalLong;

/**
 * Runs {@code examples/train.hlo} as a durable job on four replicas, and prints all that it is
 * told. Its arguments are a store, and the first step that was never acknowledged.
 */
final class TrainingProcess {
  static final int REPLICAS = 4;
  static final int STEPS = 500;

  private TrainingProcess() {}

  public static void main(String[] arguments) throws IOException {
    try (Engine engine = Engine.builder().storeDirectory(Path.of(arguments[0])).build()) {
      List<Job> found = engine.jobs().list("");
      Job job = found.isEmpty() ? submit(engine) : found.getFirst();
      System.out.println("job " + job.id());
      for (int step = Integer.parseInt(arguments[1]); step < STEPS; step++) {
        feed(job, step);
        System.out.println("fed " + step);
        if (step % 10 == 0) {
          printOutfeed(job);
        }
      }
      Result result = job.join();
      printOutfeed(job);
      for (Literal weights : result.literals()) {
        System.out.println("weights " + hex(weights));
      }
    }
  }

  private static Job submit(Engine engine) throws IOException {
    String hlo = Files.readString(Path.of("examples/train.hlo"));
    Executable train = engine.compile(hlo, CompileOptions.on("cpu"));
    return engine.invoke(train).replicas(REPLICAS).durable(true).submit();
  }

  private static void feed(Job job, int step) {
    for (int replica = 0; replica < REPLICAS; replica++) {
      Literal batch =
          new RandomLiterals((long) step * REPLICAS + replica)
              .next(ArrayShape.of(ElementType.F32, 32, 8));
      job.feed(
              List.of(Value.of(batch)),
              OptionalInt.of(replica),
              OptionalLong.of(step),
              Duration.ofMinutes(1))
          .refusal()
          .ifPresent(
              refusal -> {
                throw refusal;
              });
    }
  }

  private static void printOutfeed(Job job) throws IOException {
    for (OutfeedPage.Entry it : job.peek(OptionalLong.of(0), 1000, Duration.ZERO).values()) {
      System.out.printf("loss %d %d/%d=%s%n", it.index(), it.replica(), it.step(), hex(it.value()));
    }
  }

  private static String hex(Literal value) throws IOException {
    return HexFormat.of().formatHex(RawFormat.open(value).readAllBytes());
  }
}
