package dev.millrace.engine.store;

import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.nio.file.Path;

/** Another engine has the directory open. Two would overwrite each other's models. */
public final class StoreInUseException extends MillraceException {
  private static final long serialVersionUID = 1;

  StoreInUseException(Path directory) {
    super(
        Fault.UNAVAILABLE,
        "the store in %s is in use by %s: stop that, or give this one another millrace.store-directory"
            .formatted(directory, StoreLock.holder(directory)));
  }
}
