package dev.millrace.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.server.Modules;
import dev.millrace.server.TestService;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class BenchCommandTest {
  private static final String BRIEFLY = " --callers 1,3 --time 50ms --warm-up 10ms";
  private static final TestService service = TestService.shared();
  @TempDir static Path folder;

  private final StringWriter out = new StringWriter();
  private final StringWriter err = new StringWriter();

  @BeforeAll
  static void makeModels() throws IOException {
    Files.writeString(folder.resolve("affine.hlo"), Modules.AFFINE);
    Files.write(folder.resolve("weights.safetensors"), TestService.file("weights.safetensors"));
    service.postHlo("/executables", Modules.identity("s32[<=4,2]"), "'name':'benched'").expect(200);
  }

  @Test
  void measuresFilesInItsOwnProcess() {
    assertThat(bench("@affine.hlo @weights.safetensors" + BRIEFLY)).as("%s", err).isZero();
    assertThat(err.toString()).contains("in this process, with [x: f32[2]]");
    checkTable();
  }

  @Test
  void measuresAModelOnAService() {
    assertThat(bench("benched URL --size 3" + BRIEFLY)).as("%s", err).isZero();
    assertThat(err.toString()).contains("/v2/models/benched, with [x: s32[3,2]]");
    checkTable();
    assertThat(service.get("/v2/models/benched/stats").json().findValue("inference_count").asInt())
        .isGreaterThanOrEqualTo(5);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          none URL                            | 4 | there is no model "none"
          benched URL --model-version 9       | 4 | no version 9
          benched URL --size 5                | 4 | expected s32[<=4,2], got s32[5,2]
          benched URL --input x=[[1,2,3]]     | 4 | --input x
          benched URL --input y=1             | 4 | the inputs are [x]
          benched --url localhost:8080        | 4 | is no URL
          benched URL --platform cpu          | 2 | are for a file
          @missing.hlo                        | 4 | missing.hlo
          @affine.hlo --callers 0             | 2 | from 1 to
          """)
  void saysWhatIsWrong(String line, int code, String words) {
    assertThat(bench(line)).as("%s", err).isEqualTo(code);
    assertThat(err.toString()).contains(words);
  }

  private void checkTable() {
    List<String> lines = out.toString().lines().toList();
    assertThat(lines).hasSize(3).first().isEqualTo(Measurement.HEADING);
    for (int i = 1; i < lines.size(); i++) {
      List<Double> row = Stream.of(lines.get(i).strip().split(" +")).map(Double::valueOf).toList();
      assertThat(row.getFirst()).isEqualTo(i == 1 ? 1 : 3);
      assertThat(row.get(1)).isPositive().isFinite();
      assertThat(row.subList(2, 6)).isSorted();
      assertThat(row.getLast()).isZero();
    }
  }

  private int bench(String line) {
    List<String> words =
        Stream.of(("bench " + line).split(" "))
            .map(
                word -> word.replace("URL", "--url=" + service.uri("/")).replace("@", folder + "/"))
            .toList();
    return MillraceCommand.execute(words, new PrintWriter(out), new PrintWriter(err));
  }
}
