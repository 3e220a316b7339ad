package dev.millrace.backend.cuda;

import dev.millrace.engine.Engine;
import dev.millrace.engine.TestEngines;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * An engine for a test class: on stand-in GPUs, or with {@code -Dgpu=real} on the machine's own.
 */
final class OnGpus implements BeforeAllCallback, AfterAllCallback {
  private StandIn machine;
  private Engine engine;

  Engine engine() {
    return engine;
  }

  long count() {
    return engine.devices().stream().filter(device -> device.id().startsWith("cuda")).count();
  }

  static Engine newEngine() {
    return TestEngines.on(new CudaBackend()).defaultPlatform("cuda").build();
  }

  @Override
  public void beforeAll(ExtensionContext context) {
    machine = "real".equals(System.getProperty("gpu")) ? null : new StandIn(8);
    engine = newEngine();
  }

  @Override
  public void afterAll(ExtensionContext context) {
    engine.close();
    if (machine != null) {
      machine.close();
    }
  }
}
