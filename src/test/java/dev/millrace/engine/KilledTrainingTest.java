package dev.millrace.engine;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(600)
class KilledTrainingTest {
  private static final int KILLS = 20;

  /** What the processes on one store have said. */
  private static final class Training {
    final Path store;
    final Set<String> jobs = new HashSet<>();
    final Map<String, String> lossByIndex = new HashMap<>();
    final List<String> weights = new ArrayList<>();
    int nextStep;

    Training(Path store) {
      this.store = store;
    }

    /** Runs a process, and kills it so long after it has fed a step. */
    void run(int killAtStep, long nanosLater) throws IOException, InterruptedException {
      Process process =
          new ProcessBuilder(
                  ProcessHandle.current().info().command().orElseThrow(),
                  "--enable-native-access=ALL-UNNAMED",
                  "-XX:TieredStopAtLevel=1",
                  "-XX:+UseSerialGC",
                  "-cp",
                  System.getProperty("java.class.path"),
                  TrainingProcess.class.getName(),
                  store.toString(),
                  String.valueOf(nextStep))
              .redirectError(ProcessBuilder.Redirect.INHERIT)
              .start();
      try (BufferedReader lines = process.inputReader()) {
        for (String line; (line = lines.readLine()) != null; ) {
          note(line.split(" "));
          if (nextStep > killAtStep && !jobs.isEmpty() && line.matches("(fed|job) .*")) {
            LockSupport.parkNanos(nanosLater);
            process.destroyForcibly();
            break;
          }
        }
      } finally {
        process.destroyForcibly().waitFor();
      }
    }

    private void note(String[] words) {
      switch (words[0]) {
        case "job" -> jobs.add(words[1]);
        case "fed" -> nextStep = Integer.parseInt(words[1]) + 1;
        case "loss" ->
            assertThat(lossByIndex.computeIfAbsent(words[1], _ -> words[2])).isEqualTo(words[2]);
        case "weights" -> weights.add(words[1]);
        default -> {}
      }
    }
  }

  @Test
  void aDurableRunThatIsKilledAgainAndAgainEndsBitForBitTheSame(@TempDir Path folder)
      throws Exception {
    Training calm = new Training(folder.resolve("calm"));
    calm.run(Integer.MAX_VALUE, 0);
    assertThat(calm.weights).hasSize(TrainingProcess.REPLICAS);
    assertThat(calm.lossByIndex).hasSize(TrainingProcess.REPLICAS * TrainingProcess.STEPS / 50);

    Training killed = new Training(folder.resolve("killed"));
    Random random = new Random(Long.getLong("seed", 1));
    for (int step : random.ints(KILLS, 0, TrainingProcess.STEPS).sorted().toArray()) {
      killed.run(step, random.nextLong(5_000_000));
    }
    killed.run(Integer.MAX_VALUE, 0);

    assertThat(killed.jobs).hasSize(1);
    assertThat(killed.weights).isEqualTo(calm.weights);
    assertThat(killed.lossByIndex.values())
        .containsExactlyInAnyOrderElementsOf(calm.lossByIndex.values());
  }
}
