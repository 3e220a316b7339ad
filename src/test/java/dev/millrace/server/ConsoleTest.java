package dev.millrace.server;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.testing.ExportedPrograms;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The console and Swagger UI in a real browser. Screenshots go to target/screenshots. */
class ConsoleTest {
  private static final String TOKEN = "a-token-for-the-console-test";

  private static TestService service;
  private static Browser browser;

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
    browser.errors();
    browser.open(service.uri("/"));
    browser.await("#editor", "HloModule softmax");
  }

  @Test
  void theFirstExampleRunsAsItStands() {
    browser.click("#run", "Run");
    browser.await("#result", "0.66524");
    browser.screenshot("result");
    browser.click("[role=tab]", "Devices");
    browser.await("#devices", "cpu:7");
    browser.screenshot("devices");
    assertThat(browser.errors()).isEmpty();
  }

  @Test
  void theGraphShowsFusionsAndTheProfileLeadsToLines() {
    browser.click("#example option", "Attention");
    browser.await("#editor", "HloModule attention");
    browser.click("#run", "Run");
    browser.await("#result", "Mean");
    browser.click("[role=tab]", "Profile");
    browser.await("#profile", "FLOP/s");
    browser.click("#profile td button", "");
    browser.await(".line-marked", "");
    browser.screenshot("profile");
    browser.click("[role=tab]", "Graph");
    browser.click("#graph .node.device", "exponential");
    assertThat(browser.all("#graph g.kernel")).isNotEmpty();
    browser.screenshot("graph");
    browser.click("#graph option", "as written");
    browser.await("#graph .node:not(.device)", "exponential");
    assertThat(browser.errors()).isEmpty();
  }

  @Test
  void anErrorInADroppedFileIsMarkedAtItsLineAndStaysText() {
    drop(
        "ENTRY e {\n  x = f32[2] parameter(0)\n  ROOT y = f32[2] custom-call(x), custom_call_target=\"<img src=x>\"\n}");
    browser.await("#editor", "custom-call");
    browser.click("#run", "Run");
    browser.await(".line-message", "<img src=x>");
    assertThat(browser.await(".CodeMirror-code > div:has(.line-error)", "").getText())
        .contains("ROOT y");
    assertThat(browser.all("img")).isEmpty();
    browser.screenshot("error");
  }

  @Test
  void anExportIsOpenedAndRunAtTheSizesThatAreTyped() {
    browser
        .all("#file")
        .getFirst()
        .sendKeys(ExportedPrograms.FOLDER.resolve("pairs.jax").toAbsolutePath().toString());
    browser.await("#editor", "x: f32[2*n]");
    browser.await("[name=dimensions]", "").sendKeys("n=5");
    browser.click("#run", "Run");
    browser.await("#result pre", "f32[5]");
    browser.click("[role=tab]", "Graph");
    browser.await("#graph .node", "f32[10]");
    assertThat(browser.errors()).isEmpty();
  }

  @Test
  void wideIntegersStayExactBothWays() {
    drop("ENTRY e { x = s64[] parameter(0)  ROOT y = s64[] negate(x) }");
    browser.await("#editor", "negate");
    browser.await("[name=arguments]", "").sendKeys("[9007199254740993]");
    browser.click("#run", "Run");
    assertThat(browser.await("#result pre", "s64[]").getText()).endsWith("-9007199254740993");
  }

  @Test
  void aJobIsPlottedAndAnotherCancelled() {
    browser.click("#example option", "Training");
    browser.await("#editor", "HloModule train");
    browser.click("#run", "Run");
    browser.await("#outfeed", "10 values");
    browser.await("#job-list", "SUCCEEDED");
    assertThat(browser.all("#outfeed canvas")).hasSize(1);
    browser.screenshot("jobs");
    browser.click("[name=feed]", "");
    browser.click("#run", "Run");
    browser.await("#job-list", "infeed");
    browser.click("#job-list button", "Cancel");
    browser.await("#job-list", "CANCELLED");
    assertThat(browser.errors()).isEmpty();
  }

  @Test
  void aServiceWithATokenAsksForIt() {
    try (TestService guarded = new TestService("--millrace.security.token=" + TOKEN)) {
      browser.open(guarded.uri("/"));
      browser.await("#editor", "HloModule softmax");
      browser.click("#run", "Run");
      browser.await("#token", "").sendKeys(TOKEN);
      browser.click("#run", "Run");
      assertThat(browser.await("#result pre", "f32[2,3]").getText()).contains("0.66524");
    }
  }

  @Test
  void swaggerUiRunsItsFirstExample() {
    browser.open(service.uri("/swagger-ui.html"));
    browser.click(".opblock-post .opblock-summary-control", "/executions");
    browser.click("button.execute", "Execute");
    assertThat(browser.await(".live-responses-table", "executeMillis").getText())
        .contains("200", "34");
    browser.screenshot("swagger");
  }

  private static void drop(String text) {
    browser.script(
        """
        const files = new DataTransfer();
        files.items.add(new File([arguments[0]], 'model.hlo'));
        document.body.dispatchEvent(new DragEvent('drop', {dataTransfer: files, bubbles: true}));
        """,
        text);
  }
}
