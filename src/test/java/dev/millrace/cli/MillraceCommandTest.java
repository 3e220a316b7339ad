package dev.millrace.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.TupleLiteral;
import dev.millrace.tensor.format.LiteralFormat;
import dev.millrace.tensor.format.ReadBudget;
import dev.millrace.testing.ExportedPrograms;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import tools.jackson.databind.json.JsonMapper;

class MillraceCommandTest {
  private static final ArrayShape PAIR = ArrayShape.of(ElementType.F32, 2);

  private record Outcome(int code, String out, String err) {}

  @TempDir Path folder;

  @BeforeEach
  void writeFiles() throws IOException {
    Files.writeString(
        folder.resolve("divide.hlo"),
        """
        ENTRY divide {
          x = f32[2] parameter(0)
          y = f32[2] parameter(1)
          unused = f32[2] negate(x)
          ROOT q = f32[2] divide(x, y)
        }""");
    Files.writeString(
        folder.resolve("broken.hlo"),
        "ENTRY e {\n x = f32[] parameter(0)\n y = f32[] add(x, z)\n}");
    Files.writeString(
        folder.resolve("endless.hlo"),
        """
        flip { x = s32[] parameter(0)  ROOT y = s32[] not(x) }
        always { x = s32[] parameter(0)  ROOT yes = pred[] constant(true) }
        ENTRY e { x = s32[] parameter(0)  ROOT w = s32[] while(x), condition=always, body=flip }""");
    Files.writeString(
        folder.resolve("sums.hlo"),
        """
        add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT s = f32[] add(a, b) }
        ENTRY e {
          x = f32[999,64] parameter(0)
          zero = f32[] constant(0)
          ROOT sum = f32[64] reduce(x, zero), dimensions={0}, to_apply=add
        }""");
    write("x.npy", LiteralFormat.NPY, pair(6, 8));
    write("y.bin", LiteralFormat.RAW, pair(2, 4));
    write("both.npz", LiteralFormat.NPZ, TupleLiteral.of(pair(6, 8), pair(2, 4)));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "@divide.hlo [6,8] [2,4]",
        "@divide.hlo @x.npy @y.bin --repeat 3 --compare",
        "@divide.hlo y=[2,4] @x.npy --platform reference",
        "@divide.hlo @both.npz --no-passes",
        "--input_module=@divide.hlo @both.npz --platform=Host --reference_platform=Interpreter"
            + " --run_test_hlo_passes=true --iterations=2 --input_format=hlo --abs_error_bound=0"
      })
  void runsOnArgumentsInAnyForm(String line) {
    Outcome outcome = millrace("run " + line);
    assertThat(outcome.code()).as(outcome.err()).isZero();
    assertThat(outcome.out())
        .isEqualToIgnoringNewLines("{\"shape\":\"f32[2]\",\"data\":[3.0,2.0]}");
  }

  /** As PowerShell's {@code >} and Notepad save them. */
  @ParameterizedTest
  @ValueSource(strings = {"UTF-8", "UTF-16LE", "UTF-16BE"})
  void readsTextThatStartsWithAByteOrderMark(String charset) throws IOException {
    String module = Files.readString(folder.resolve("divide.hlo")).replace("\n", "\r\n");
    Files.writeString(folder.resolve("marked.hlo"), "\ufeff" + module, Charset.forName(charset));
    Files.writeString(folder.resolve("x.json"), "\ufeff[6, 8]\r\n", Charset.forName(charset));
    assertThat(millrace("run @marked.hlo @x.json [2,4]").out()).contains("[3.0,2.0]");
  }

  @Test
  void takesAnExportAtAnySize() {
    String pairs = ExportedPrograms.FOLDER.resolve("pairs.jax").toString();
    assertThat(millrace("check " + pairs).out()).contains("(x: f32[2*n], y: f32[n]) -> f32[n]");
    assertThat(millrace("run " + pairs + " [1,2,3,4,5,6] [0,0,1]").out()).contains("3.0,7.0,12.0");
    assertThat(millrace("run " + pairs + " --random --dimensions n=9").out()).contains("f32[9]");
    assertThat(millrace("optimize " + pairs + " --dimensions n=9").out()).contains("f32[18]");
    assertThat(millrace("run " + pairs + " [1,2] [1]").err()).contains("constraint n >= 3");
    assertThat(millrace("check " + pairs + " --limit binary-program-size=99").err())
        .contains("millrace.limits.binary-program-size");
  }

  @Test
  void randomArgumentsFollowTheSeed() {
    String first = millrace("run @divide.hlo --random --seed 1").out();
    assertThat(millrace("run @divide.hlo --random --seed 1").out()).isEqualTo(first);
    assertThat(millrace("run @divide.hlo --random --seed 2").out()).isNotEqualTo(first);
  }

  @Test
  void writesTheResultToAFileOnlyWhenThereIsOne() throws IOException {
    assertThat(millrace("run @divide.hlo @both.npz -o @q.npy").out()).isEmpty();
    assertThat(millrace("run @endless.hlo 0 --timeout 50ms -o @q.npy").code()).isEqualTo(124);
    try (InputStream in = Files.newInputStream(folder.resolve("q.npy"))) {
      assertThat(LiteralFormat.NPY.read(in, PAIR, ReadBudget.UNLIMITED).toLiteral(PAIR))
          .isEqualTo(pair(3, 2));
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      textBlock =
          """
          chek                                    | 2 | Did you mean: millrace check
          run                                     | 2 | name a module
          run @divide.hlo --output q.txt          | 2 | --output must be data
          run @divide.hlo --timeout soon          | 2 | 'soon' is not a time
          run examples/train.hlo                  | 2 | with --infeed-steps
          run @broken.hlo 1                       | 3 | broken.hlo:3:19: error:
          run @missing.hlo                        | 4 | missing.hlo: no such file
          run @divide.hlo @x.npy                  | 4 | argument 1 is missing
          run @divide.hlo @x.npy @z.npy           | 4 | z.npy: no such file
          run @divide.hlo @x.npy [1,2,3]          | 4 | argument 1 (y)
          run @divide.hlo @both.npz z=1           | 4 | names no parameter
          run @divide.hlo --random -o @no/q.npy   | 4 | no such folder
          run @divide.hlo --random --limit hlo-size=9 | 1 | millrace.limits.hlo-size
          run @divide.hlo [0,1] [0,1] --find-non-finite | 5 | divide 'q' holds the first NaN
          run @sums.hlo --random --compare --absolute-error 0 --relative-error 0 | 5 | differs from reference
          """)
  void failuresSayWhyAndExitByKind(String line, int code, String message) {
    Outcome outcome = millrace(line);
    assertThat(outcome.err()).contains(message).doesNotContain("Exception");
    assertThat(outcome.code()).isEqualTo(code);
  }

  @Test
  void aDumpFolderIsListedAndOneOfItsModulesPicked() throws IOException {
    Path dump = Files.createDirectory(folder.resolve("dump"));
    assertThat(millrace("check @dump").err()).contains("holds no dump");
    String module = "ENTRY e { ROOT c = s32[] constant(%d) }";
    Files.writeString(
        dump.resolve("module_0002.jit_f.before_optimizations.txt"), module.formatted(11));
    Files.writeString(
        dump.resolve("module_0002.jit_f.sm_9.0a_gpu_after_optimizations.txt"),
        module.formatted(22));
    Files.writeString(
        dump.resolve("module_0002.jit_f.cpu_after_optimizations-live-range.txt"), "?");
    Files.writeString(dump.resolve("module_0002.jit_f.debug_options"), "?");
    assertThat(millrace("run @dump").out()).contains("11");

    Files.writeString(
        dump.resolve("module_0010.jit_g.cpu_after_optimizations.txt"), module.formatted(33));
    Outcome listed = millrace("check @dump");
    assertThat(listed.code()).isZero();
    assertThat(listed.out().lines()).hasSize(2);
    assertThat(millrace("run @dump").err())
        .contains("--module", "module_0002.jit_f", "module_0010.jit_g");
    assertThat(millrace("run @dump --module h").err()).contains("has no module", "jit_g");
    assertThat(millrace("run @dump --module f --optimized").out()).contains("22");
    assertThat(millrace("run @dump --module 10").out()).contains("33");
  }

  @Test
  void checkGoesOnPastABadFileAndPutsACaretUnderTheFault() {
    Outcome outcome = millrace("check @broken.hlo @divide.hlo");
    assertThat(outcome.code()).isEqualTo(3);
    assertThat(outcome.err().lines().skip(1))
        .containsExactly("   y = f32[] add(x, z)", "                    ^");
    assertThat(outcome.out()).contains("divide.hlo: (x: f32[2], y: f32[2]) -> f32[2]");
  }

  @Test
  void optimizedTextRunsAgain() throws IOException {
    assertThat(millrace("optimize @divide.hlo -o @optimized.hlo").code()).isZero();
    assertThat(Files.readString(folder.resolve("optimized.hlo"))).doesNotContain("negate");
    assertThat(millrace("run @optimized.hlo @both.npz").out()).contains("[3.0,2.0]");
    assertThat(millrace("optimize @divide.hlo --emit cuda").out()).contains("__global__");
  }

  @Test
  void theTrainingExampleLearnsOnFourReplicas() {
    Outcome outcome =
        millrace("run examples/train.hlo --replicas 4 --infeed-steps 500 -o @weights.npz");
    List<Double> losses =
        outcome
            .out()
            .lines()
            .map(JsonMapper.shared()::readTree)
            .filter(entry -> entry.get("replica").asInt() == 3)
            .map(entry -> entry.at("/value/data").asDouble())
            .toList();
    assertThat(losses).as(outcome.err()).hasSize(10);
    assertThat(losses.getLast()).isLessThan(losses.getFirst() / 10);
  }

  @ParameterizedTest
  @CsvSource({
    "--server.port=0, true",
    "serve --server.port=0, true",
    "serve --help, false",
    "--version, false",
    "run serve, false"
  })
  void onlyServeStartsTheService(String line, boolean serves) {
    assertThat(MillraceCommand.asksToServe(List.of(line.split(" ")))).isEqualTo(serves);
  }

  @Test
  void serveTakesAModelAmongItsProperties() {
    String line = "serve --name m p.hlo --server.port=1 a,b.npz c.npz";
    assertThat(ServeCommand.properties(List.of(line.split(" "))))
        .containsExactly(
            "--millrace.model.name=m",
            "--millrace.model.program=p.hlo",
            "--server.port=1",
            "--millrace.model.weights[0]=a,b.npz",
            "--millrace.model.weights[1]=c.npz");
  }

  /** An {@code @} stands for the test's folder. */
  private Outcome millrace(String line) {
    StringWriter out = new StringWriter();
    StringWriter err = new StringWriter();
    List<String> words =
        Stream.of(line.split(" ")).map(word -> word.replace("@", folder + "/")).toList();
    int code = MillraceCommand.execute(words, new PrintWriter(out), new PrintWriter(err));
    return new Outcome(code, out.toString(), err.toString());
  }

  private void write(String name, LiteralFormat format, Literal value) throws IOException {
    try (OutputStream out = Files.newOutputStream(folder.resolve(name))) {
      format.write(value, out);
    }
  }

  private static ArrayLiteral pair(double first, double second) {
    return ArrayLiteral.ofDoubles(PAIR, first, second);
  }
}
