package dev.millrace.testing;

import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;

/** Notes each test that did not run, and why, for {@code scripts/test} to end with. */
public final class SkipLog implements TestExecutionListener {
  private static final Path FILE = Path.of("target/skipped.txt");

  public static synchronized void note(String what, String why) {
    try {
      Files.writeString(FILE, what + ": " + why + "\n", CREATE, APPEND);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public void executionSkipped(TestIdentifier test, String reason) {
    note(classOf(test), reason);
  }

  @Override
  public void executionFinished(TestIdentifier test, TestExecutionResult result) {
    if (result.getStatus() == TestExecutionResult.Status.ABORTED) {
      String reason = result.getThrowable().map(Throwable::getMessage).orElse("");
      note(classOf(test), reason.replace("Assumption failed: ", ""));
    }
  }

  private static String classOf(TestIdentifier test) {
    String name = test.getUniqueIdObject().getSegments().get(1).getValue();
    return name.substring(name.lastIndexOf('.') + 1);
  }
}
