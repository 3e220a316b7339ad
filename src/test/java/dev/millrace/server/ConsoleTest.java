package dev.millrace.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.millrace.engine.Engine;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.format.LiteralFormat;
import dev.millrace.testing.ExportedPrograms;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.openqa.selenium.Keys;
import org.openqa.selenium.Point;
import org.openqa.selenium.WebElement;
import tools.jackson.databind.JsonNode;

/** The console and Swagger UI in a real browser. Screenshots go to target/screenshots. */
class ConsoleTest {
  private static final String TOKEN = "a-token-for-the-console-test";
  private static final Duration PATIENCE = Duration.ofSeconds(60);
  private static final String NEGATE =
      "ENTRY e { x = s64[] parameter(0)  ROOT y = s64[] negate(x) }";
  private static final String STEP =
      """
      HloModule summing
      ENTRY step { total = f32[] parameter(0)  x = f32[] parameter(1)  more = f32[] add(total, x)
        ROOT both = (f32[], f32[]) tuple(more, x) }
      """;

  private static TestService service;
  private static Browser browser;

  @TempDir Path folder;

  @BeforeAll
  static void start() {
    browser = new Browser();
    service = new TestService();
  }

  @AfterAll
  static void stop() {
    if (browser != null) {
      browser.close();
      service.close();
    }
  }

  @BeforeEach
  void openConsole() {
    browser.resize(1440, 860);
    browser.open(service.uri("/console/examples/"));
    browser.script("sessionStorage.clear()");
    browser.errors();
    browser.open(service.uri("/"));
    browser.await("#editor", "HloModule softmax");
  }

  @AfterEach
  void forgetJobs() {
    assertThat(browser.errors()).allMatch(error -> error.contains("Failed to load resource"));
    for (JsonNode job : service.get("/jobs").json()) {
      service.post("/jobs/" + job.path("id").asString() + "/cancel", "");
      service.delete("/jobs/" + job.path("id").asString());
    }
  }

  @Test
  void theFirstExampleRunsByKeyboardAlone() {
    browser.click(".CodeMirror-line", "");
    browser.actions().sendKeys(Keys.TAB).perform();
    assertThat(browser.script("return document.activeElement.id")).isEqualTo("arguments");
    browser.actions().sendKeys(Keys.ENTER).perform();
    browser.await("#result", "0.66524");
    assertThat(browser.text("#result .caption")).isEqualTo("softmax.hlo");
    photograph("result");

    browser.await("[role=tab]", "Result").sendKeys(Keys.ARROW_LEFT);
    browser.actions().sendKeys(Keys.ENTER).perform();
    browser.await("#device-list", "cpu:7");
    assertThat(browser.all("#memory tbody tr")).hasSize(1);
    photograph("devices");
  }

  @Test
  void aFullSizeModelHasAGraphAndAProfileThatLeadToItsLines() {
    choose("#file", Path.of("benchmarks/served/mobilenet-v2.hlo"));
    browser.await("#editor", "HloModule jit");
    tab("Profile");
    browser.click("#argument-problem button", "Use random values");
    browser.await("#profile", "% of peak");
    assertThat(browser.text("#profile")).contains("Random values stand in", "the median of");
    String slowest = browser.await("#profile td button", "").getText();
    browser.click("#profile td button", "line");
    browser.await(".CodeMirror-code > div:has(.line-marked)", "convolution(");
    photograph("profile");

    browser.click("#profile td button", slowest);
    browser.await("#graph .node.selected", slowest);
    assertThat(browser.all("#graph .node")).hasSameSizeAs(browser.all("#profile tbody tr"));
    assertThat(browser.all("#graph .edge").size())
        .isGreaterThanOrEqualTo(browser.all("#graph .node").size() - 1);
    photograph("graph");
    browser.click("#graph button", "Its instructions");
    browser.await("#graph .node.kernel", "convolution");

    browser.click("#graph option", "as written");
    browser.await("#graph", "The nearest 60 of");
    browser.await("#graph input", "").sendKeys("dot");
    browser.await("#graph .node.selected", "dot");
    browser.click("#graph button", "Fit");
    assertThat(
            browser.script(
                "const it = document.querySelector('.canvas'); return it.scrollHeight - it.clientHeight"))
        .isEqualTo(0L);
    browser.click(".CodeMirror-code > div:has(.line-marked) .CodeMirror-line", " dot(");
    browser.await("#graph .node.kernel.selected", "gemm");

    tab("Profile");
    browser.click("#profile option", "Layer");
    browser.await("#profile td button", "kernel0");
  }

  @Test
  void aFileThatIsOpenedAgainRunsItsNewTextAndNoTabKeepsTheOld() throws IOException {
    Path file = Files.writeString(folder.resolve("model.hlo"), NEGATE);
    choose("#file", file);
    browser.await("#editor", "negate");
    browser.await("#arguments", "").sendKeys("[9007199254740993]");
    browser.click("#run", "Run");
    browser.await("#result pre", "-9007199254740993");
    tab("Graph");
    browser.await("#graph .node", "s64[]");
    tab("Result");

    choose("#file", Files.writeString(file, NEGATE.replace("negate", "sign")));
    browser.await("#editor", "sign");
    assertThat(browser.all("#result pre, #graph .node")).isEmpty();
    browser.click("#run", "Run");
    assertThat(browser.await("#result pre", "s64[]").getText()).endsWith("\n1");
  }

  @Test
  void anEditOutdatesTheResultAndSurvivesAReload() {
    browser.click("#run", "Run");
    browser.await("#result", "0.66524");
    browser.click(".CodeMirror-line", "HloModule");
    browser.actions().sendKeys(Keys.END, "_mine").perform();
    browser.await("#result .notice", "changed since");
    browser.reload();
    browser.await("#editor", "_mine");
    browser.click("#run", "Run");
    browser.await("#result", "0.66524");
  }

  @Test
  void anErrorIsMarkedAtItsLineStaysTextAndGoesWithItsCause() {
    drop(
        "ENTRY e {\n  x = f32[2] parameter(0)\n  ROOT y = f32[2] custom-call(x), custom_call_target=\"<img src=x>\"\n}");
    browser.click("#run", "Run");
    browser.await(".line-message", "<img src=x>");
    browser.await(".CodeMirror-code > div:has(.line-error)", "ROOT y");
    assertThat(browser.all("img")).isEmpty();
    browser.screenshot("error");
    browser.click(".CodeMirror-line", "ENTRY");
    browser.actions().sendKeys(" ").perform();
    assertThat(browser.all("#result .problem, .line-error")).isEmpty();
  }

  @Test
  void argumentsComeFromFilesAndTheResultIsTracedAndSaved() throws IOException {
    drop(
        """
        ENTRY e {
          x = f32[2] parameter(0)
          y = f32[2] parameter(1)
          elided = f32[2] constant({...})
          root = f32[2] sqrt(x), metadata={source_file="model.py" source_line=12}
          ROOT all = (f32[2], f32[2], f32[2]) tuple(root, y, elided)
        }""");
    browser.click("[name=constants]", "");
    browser.await("#arguments", "").sendKeys("{\"y\": [1, 2, 3]}");
    Path x = folder.resolve("x.npy");
    try (OutputStream out = Files.newOutputStream(x)) {
      LiteralFormat.NPY.write(
          ArrayLiteral.ofDoubles(ArrayShape.of(ElementType.F32, 2), 49, -1), out);
    }
    choose("#argument-files", x);
    browser.click("[name=findNonFinite]", "");
    browser.click("#run", "Run");
    browser.await("#argument-problem", "f32[2]");

    browser.await("#arguments", "").sendKeys(Keys.END, "\b\b\b\b\b]}");
    assertThat(browser.all("#argument-problem:not([hidden])")).isEmpty();
    browser.click("#run", "Run");
    browser.await("#result .finding", "model.py:12");
    assertThat(browser.text("#result")).contains("[7, NaN]", "elided constants");
    browser.screenshot("finding");
    browser.downloadTo(folder);
    browser.click("#result button", "Download");
    await()
        .atMost(PATIENCE)
        .untilAsserted(() -> assertThat(folder).isDirectoryContaining("glob:**-results.npz"));
  }

  @Test
  void stopEndsAnEndlessRun() {
    drop(
        """
        flip { x = s32[] parameter(0)  ROOT y = s32[] not(x) }
        always { x = s32[] parameter(0)  ROOT yes = pred[] constant(true) }
        ENTRY e { x = s32[] constant(0)  ROOT w = s32[] while(x), condition=always, body=flip }""");
    browser.click("#run", "Run");
    await().atMost(PATIENCE).until(() -> running() == 1);
    browser.click("#result button", "Stop");
    browser.await("#result", "Stopped.");
    await().atMost(PATIENCE).until(() -> running() == 0);
  }

  @Test
  void anExportIsOpenedAndRunAtTheSizesThatAreTyped() {
    choose("#file", ExportedPrograms.FOLDER.resolve("pairs.jax"));
    browser.await("#editor", "x: f32[2*n]");
    browser.await("[name=dimensions]", "").sendKeys("n=5");
    browser.click("[name=random]", "");
    browser.click("#run", "Run");
    browser.await("#result pre", "f32[5]");
    tab("Graph");
    browser.await("#graph .node", "f32[5]");
  }

  @Test
  void amongManyJobsADoubleCancelDeletesNothingAndNoRowMoves() {
    List<String> jobs = IntStream.range(0, 8).mapToObj(_ -> startSumming()).toList();
    String job = jobs.get(3);
    service.post(job + "/infeed", "2.5");
    service.get(job + "/outfeed?wait=30s");
    tab("Jobs");
    browser.await(rowOf(job), "summing");
    Point place = browser.await(rowOf(job), "").getLocation();

    WebElement cancel = browser.await(rowOf(job) + " button", "Cancel");
    browser.actions().doubleClick(cancel).perform();
    browser.await(rowOf(job), "CANCELLED");
    browser.actions().click().perform();
    browser.click(rowOf(job) + " button", "Forget");
    browser.dialog().dismiss();
    browser.click(rowOf(job) + " button", "");
    browser.click("#job button", "Show its state");
    browser.await("#job td", "2.5");

    for (String other : List.of(jobs.getFirst(), jobs.getLast())) {
      service.delete(other);
      service.delete(other);
    }
    browser.await(rowOf(startSumming()), "summing");
    assertThat(browser.await(rowOf(job), "").getLocation()).isEqualTo(place);
    browser.click(rowOf(job) + " button", "Forget");
    browser.dialog().accept();
    browser.await(rowOf(job) + ".gone", "");
    service.get(job).expect(404);
  }

  @Test
  void aPlotTakesNothingFromReadersShowsSmallValuesAndComesBackAfterAReload() {
    String job = startSumming();
    service.post(job + "/infeed", "{\"values\":[0.0004, 0.00002]}");
    tab("Jobs");
    browser.click(rowOf(job) + " button", "");
    browser.await("#outfeed", "2 values from replica 0, the last 2.00e-5");
    service.post(job + "/infeed", "0.00001");
    browser.await("#outfeed", "3 values");
    browser.reload();
    tab("Jobs");
    browser.await("#outfeed", "3 values");
    browser.actions().moveToElement(browser.await(".u-over", "")).perform();
    browser.await(".u-legend", "2.00e-5");
    assertThat(service.get(job + "/outfeed").json().path("values")).hasSize(3);

    service.delete(job + "/infeed");
    browser.await("#job h3", "Results");
    browser.await("#job td", "4.30e-4");
  }

  @Test
  void aJobThatEndsLeavesAnotherProgramAlone() {
    browser.click("#example option", "Training");
    browser.await("#editor", "for 200000 steps");
    browser.click("#run", "Run");
    browser.await("#outfeed canvas", "");
    photograph("jobs");
    browser.click("#job-list button", "Cancel");
    browser.await("#job-list", "CANCELLED");

    browser.click("[name=feed]", "");
    browser.click("#run", "Run");
    browser.await("#job", "waiting on infeed");
    String job =
        "/jobs/" + browser.await("#job-list .selected button", "").getDomAttribute("title");
    browser.click("#example option", "Softmax");
    browser.await("#editor", "HloModule softmax");
    browser.click("#run", "Run");
    browser.await("#result", "0.66524");
    service.delete(job + "/infeed");
    tab("Jobs");
    browser.await("#job .problem", "infeed");
    assertThat(browser.text("#job .caption")).endsWith("train.hlo");
    assertThat(browser.all(".line-error")).isEmpty();
    tab("Result");
    browser.await("#result", "0.66524");
  }

  @Test
  void aModelIsPublishedWatchedAndRolledBack() {
    tab("Models");
    for (int version = 1; version <= 2; version++) {
      choose("#model-files", Path.of("examples/layer.hlo"), Path.of("examples/layer.safetensors"));
      browser.click("#publish button", "Publish");
      browser.await("#publication", "Version " + version + " of layer serves");
    }
    browser.await("#model-list", "version 2");
    service.post("/executions", "{\"executable\":\"layer\",\"arguments\":[[1,2,3]]}").expect(200);
    browser.await("#model-list", " ms");
    browser.await("#model", "ran 100% alone");
    photograph("models");
    browser.click("#model button:enabled", "Serve this");
    browser.await("#model-list", "version 1");
    assertThat(service.get("/models/layer").json().path("serving").asInt()).isEqualTo(1);
  }

  @Test
  void aServiceWithATokenAsksForItAndGoesOn() {
    try (TestService guarded = new TestService("--millrace.security.token=" + TOKEN)) {
      browser.open(guarded.uri("/"));
      browser.await("#editor", "HloModule softmax");
      browser.click("#run", "Run");
      browser.await("#token", "").sendKeys("wrong", Keys.ENTER);
      browser.await("#sign-in", "did not accept");
      browser.screenshot("token");
      browser.await("#token", "").sendKeys(TOKEN, Keys.ENTER);
      browser.await("#result pre", "0.66524");
    }
  }

  @Test
  void swaggerUiRunsItsFirstExample() {
    browser.open(service.uri("/swagger-ui.html"));
    browser.click(".opblock-post .opblock-summary-control", "/executions");
    browser.click("button.execute", "Execute");
    assertThat(browser.await(".live-responses-table", "executeMillis").getText())
        .contains("200", "34");
    browser.errors();
  }

  /** Wide, and then as on a phone, where nothing may stick out. */
  private static void photograph(String tab) {
    browser.screenshot(tab);
    browser.resize(375, 1400);
    await()
        .atMost(PATIENCE)
        .untilAsserted(
            () ->
                assertThat(
                        browser.script(
                            """
                            return [document.documentElement, document.getElementById(arguments[0])]
                                .every((it) => it.scrollWidth <= it.clientWidth);
                            """,
                            tab))
                    .isEqualTo(true));
    browser.screenshot(tab + "-narrow");
    browser.resize(1440, 860);
  }

  private static void tab(String name) {
    browser.click("[role=tab]", name);
  }

  private static String startSumming() {
    return service
        .postHlo("/executions", STEP, "'feedLoop':{'state':1},'arguments':[0]")
        .expect(202)
        .header("Location");
  }

  private static String rowOf(String job) {
    return "#job-list tr:has([title='%s'])".formatted(job.substring("/jobs/".length()));
  }

  private static long running() {
    return service.context().getBean(Engine.class).counters().executions().running();
  }

  private static void choose(String input, Path... files) {
    String paths =
        Arrays.stream(files)
            .map(it -> it.toAbsolutePath().toString())
            .collect(Collectors.joining("\n"));
    browser.all(input).getFirst().sendKeys(paths);
  }

  private static void drop(String text) {
    browser.script(
        """
        const files = new DataTransfer();
        files.items.add(new File([arguments[0]], 'dropped.hlo'));
        document.body.dispatchEvent(new DragEvent('drop', {dataTransfer: files, bubbles: true}));
        """,
        text);
    browser.await("#program-name", "dropped.hlo");
  }
}
