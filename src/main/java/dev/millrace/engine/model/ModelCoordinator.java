package dev.millrace.engine.model;

import dev.millrace.Internal;
import java.util.function.Supplier;

/**
 * Keeps an engine's published models in step with other engines', through a {@link ModelTransfer}.
 */
@Internal
public interface ModelCoordinator {
  /** For an engine that stands alone. */
  ModelCoordinator NONE = new ModelCoordinator() {};

  /** Runs an owner's change of a model. */
  default <T> T change(String name, Supplier<T> change) {
    return change.get();
  }

  /** Comes before each look at a model. It may bring that up to date, or refuse. */
  default void beforeUse(String name) {}

  /** Whether the models of the others have arrived. */
  default boolean isReady() {
    return true;
  }
}
