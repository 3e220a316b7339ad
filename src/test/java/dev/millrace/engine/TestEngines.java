package dev.millrace.engine;

import dev.millrace.compiler.plan.Plan;
import dev.millrace.runtime.Backend;
import java.util.List;

/** Reaches what the engine's API does not show, for tests in other packages. */
public final class TestEngines {
  private TestEngines() {}

  /** A builder of engines that have this back end in place of the usual ones. */
  public static EngineBuilder on(Backend backend) {
    return Engine.builder().backends(List.of(backend));
  }

  public static Plan planOf(Executable executable) {
    return executable.plan().orElseThrow();
  }
}
