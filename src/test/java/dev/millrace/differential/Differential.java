package dev.millrace.differential;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.fail;

import dev.millrace.compiler.batch.Batching;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.TupleLiteral;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.Function;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * Holds a way of running modules against the reference evaluator. {@code -Ddifferential.count=N}
 * and {@code -Ddifferential.seed=FIRST} choose the modules.
 */
public final class Differential {
  private final Function<Sample, Literal> subject;

  public Differential(Function<Sample, Literal> subject) {
    this.subject = subject;
  }

  /** Runs each module from its printed text on a platform. */
  public static Differential of(Engine engine, String platform, boolean runPasses) {
    CompileOptions options = CompileOptions.on(platform).withHloPasses(runPasses);
    return new Differential(
        sample ->
            engine.run(
                engine.compile(sample.text(), options),
                sample.arguments().toArray(Literal[]::new)));
  }

  public static LongStream seeds(int usualCount) {
    long first = Long.getLong("differential.seed", 0);
    return LongStream.range(first, first + Integer.getInteger("differential.count", usualCount));
  }

  /** Fails with the seed, and the smallest part of the module that still disagrees. */
  public void check(long seed) {
    Sample sample = ModuleGenerator.generate(seed);
    Optional<String> first = disagreement(sample);
    if (first.isPresent()) {
      Sample small = shrink(sample);
      fail("seed %d: %s%n%s", seed, disagreement(small).orElse(first.get()), small);
    }
  }

  /** Maps a module, with some parameters as weights, and holds each row to a run by itself. */
  public void checkBatch(long seed) {
    Sample sample = ModuleGenerator.generate(seed);
    Dice dice = new Dice(seed);
    SplittableRandom random = new SplittableRandom(seed);
    int size = random.nextInt(2, 7);
    Set<Integer> weights = new HashSet<>();
    List<Literal> together = new ArrayList<>();
    List<List<Literal>> alone = Stream.<List<Literal>>generate(ArrayList::new).limit(size).toList();
    for (Literal given : sample.arguments()) {
      boolean shared = random.nextInt(3) == 0;
      if (shared) {
        weights.add(together.size());
      }
      alone.forEach(row -> row.add(shared ? given : dice.literal(given.asArray().shape())));
      together.add(shared ? given : new TupleLiteral(alone.stream().map(List::getLast).toList()));
    }
    HloModule batch = Batching.of(sample.module(), weights).module(size);
    List<Literal> answers = ((TupleLiteral) subject.apply(new Sample(batch, together))).elements();
    for (int row = 0; row < size; row++) {
      Literal answer = answers.get(row);
      assertThat(
              new Differential(_ -> answer)
                  .disagreement(new Sample(sample.module(), alone.get(row))))
          .as(() -> "seed %d, weights %s:%n%s".formatted(seed, weights, sample.text()))
          .isEmpty();
    }
  }

  Optional<String> disagreement(Sample sample) {
    return disagreement(sample, sample.evaluate());
  }

  Optional<String> disagreement(Sample sample, Literal reference) {
    List<Literal> expected = ((TupleLiteral) reference).elements();
    List<Literal> actual;
    try {
      actual = ((TupleLiteral) subject.apply(sample)).elements();
    } catch (RuntimeException | LinkageError e) {
      return Optional.of(e + " at " + Arrays.stream(e.getStackTrace()).limit(4).toList());
    }
    for (int i = 0; i < expected.size(); i++) {
      Instruction result = sample.results().get(i);
      Optional<String> difference = Agreement.of(result).difference(actual.get(i), expected.get(i));
      if (difference.isPresent()) {
        return Optional.of(result.name() + ", " + difference.get());
      }
    }
    return Optional.empty();
  }

  Sample shrink(Sample failing) {
    Sample smallest = failing;
    for (Instruction instruction : failing.instructions()) {
      Sample alone = failing.withResults(List.of(instruction));
      if (!instruction.equals(failing.module().entry().root()) && fails(alone)) {
        smallest = alone;
        break;
      }
    }
    for (int i = smallest.results().size() - 1; i >= 0 && smallest.results().size() > 1; i--) {
      List<Instruction> fewer = new ArrayList<>(smallest.results());
      fewer.remove(i);
      Sample candidate = smallest.withResults(fewer);
      smallest = fails(candidate) ? candidate : smallest;
    }
    for (int fromEnd = 2; fromEnd <= smallest.instructions().size(); fromEnd++) {
      Instruction cut = smallest.instructions().get(smallest.instructions().size() - fromEnd);
      if (cut.opcode() != Opcode.PARAMETER && cut.opcode() != Opcode.CONSTANT) {
        Sample candidate = smallest.withArgument(cut);
        smallest = fails(candidate) ? candidate : smallest;
      }
    }
    return smallest;
  }

  private boolean fails(Sample sample) {
    return disagreement(sample).isPresent();
  }
}
