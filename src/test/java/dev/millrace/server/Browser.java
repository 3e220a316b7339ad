package dev.millrace.server;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.logging.Level;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.openqa.selenium.Alert;
import org.openqa.selenium.By;
import org.openqa.selenium.OutputType;
import org.openqa.selenium.StaleElementReferenceException;
import org.openqa.selenium.WebElement;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;
import org.openqa.selenium.interactions.Actions;
import org.openqa.selenium.logging.LogEntry;
import org.openqa.selenium.logging.LogType;
import org.openqa.selenium.support.ui.ExpectedConditions;
import org.openqa.selenium.support.ui.WebDriverWait;

/** Headless Chromium from the PATH. Without one, tests are skipped, except in CI. */
final class Browser implements AutoCloseable {
  private static final Path SCREENSHOTS = Path.of("target", "screenshots");

  /** One call, where asking for each element's text would be hundreds. */
  private static final String FIND =
      """
      return [...document.querySelectorAll(arguments[0])].find((it) =>
          (it.closest('select') ?? it).checkVisibility() && it.textContent.includes(arguments[1])) ?? null;
      """;

  private final ChromeDriver driver;

  Browser() {
    Optional<File> chromium = onPath("chromium", "chromium-browser", "google-chrome");
    Optional<File> chromedriver = onPath("chromedriver");
    assumeTrue(
        (chromium.isPresent() && chromedriver.isPresent()) || System.getenv("CI") != null,
        "chromium and chromedriver are not on the PATH");
    ChromeOptions options = new ChromeOptions().setBinary(chromium.orElseThrow());
    options.addArguments(
        "--headless",
        "--window-size=1440,1000",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost");
    if (System.getProperty("user.name").equals("root")) {
      options.addArguments("--no-sandbox");
    }
    driver =
        new ChromeDriver(
            new ChromeDriverService.Builder()
                .usingDriverExecutable(chromedriver.orElseThrow())
                .build(),
            options);
  }

  void open(URI uri) {
    driver.get(uri.toString());
  }

  /** The first visible match whose text holds {@code text}, once there is one. */
  WebElement await(String selector, String text) {
    return new WebDriverWait(driver, Duration.ofSeconds(60), Duration.ofMillis(50))
        .ignoring(StaleElementReferenceException.class)
        .withMessage(
            () ->
                selector
                    + " with '"
                    + text
                    + "' in: "
                    + driver.findElement(By.tagName("body")).getText()
                    + errors())
        .until(_ -> (WebElement) script(FIND, selector, text));
  }

  void click(String selector, String text) {
    new WebDriverWait(driver, Duration.ofSeconds(60))
        .ignoring(StaleElementReferenceException.class)
        .until(
            _ -> {
              await(selector, text).click();
              return true;
            });
  }

  String text(String selector) {
    return (String) script("return document.querySelector(arguments[0]).innerText", selector);
  }

  Actions actions() {
    return new Actions(driver);
  }

  Alert dialog() {
    return new WebDriverWait(driver, Duration.ofSeconds(60))
        .until(ExpectedConditions.alertIsPresent());
  }

  void reload() {
    driver.navigate().refresh();
  }

  /** A window cannot be made as narrow as a phone, but its page can. */
  void resize(int width, int height) {
    driver.executeCdpCommand(
        "Emulation.setDeviceMetricsOverride",
        Map.of("width", width, "height", height, "deviceScaleFactor", 1, "mobile", false));
  }

  void downloadTo(Path folder) {
    driver.executeCdpCommand(
        "Browser.setDownloadBehavior",
        Map.of("behavior", "allow", "downloadPath", folder.toString()));
  }

  List<WebElement> all(String selector) {
    return driver.findElements(By.cssSelector(selector));
  }

  Object script(String code, Object... arguments) {
    return driver.executeScript(code, arguments);
  }

  /** What the page has logged as errors since the last call. */
  List<String> errors() {
    return driver.manage().logs().get(LogType.BROWSER).getAll().stream()
        .filter(entry -> entry.getLevel().equals(Level.SEVERE))
        .map(LogEntry::getMessage)
        .toList();
  }

  void screenshot(String name) {
    try {
      Files.write(
          Files.createDirectories(SCREENSHOTS).resolve(name + ".png"),
          driver.getScreenshotAs(OutputType.BYTES));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public void close() {
    driver.quit();
  }

  private static Optional<File> onPath(String... names) {
    return Pattern.compile(File.pathSeparator)
        .splitAsStream(System.getenv("PATH"))
        .flatMap(folder -> Stream.of(names).map(name -> new File(folder, name)))
        .filter(File::canExecute)
        .findFirst();
  }
}
