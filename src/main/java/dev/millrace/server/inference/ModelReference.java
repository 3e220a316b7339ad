package dev.millrace.server.inference;

import dev.millrace.engine.model.Caller;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.Refusals;
import java.util.OptionalInt;
import java.util.regex.Pattern;

/**
 * The model that a request is about, and who asks.
 *
 * @param version as the protocol carries it: a number, or empty for the one that serves
 */
public record ModelReference(String name, String version, Caller caller) {
  private static final Pattern NUMBER = Pattern.compile("\\d{1,9}");

  OptionalInt number() {
    if (version.isEmpty()) {
      return OptionalInt.empty();
    }
    if (!NUMBER.matcher(version).matches()) {
      throw notFound();
    }
    return OptionalInt.of(Integer.parseInt(version));
  }

  MillraceException notFound() {
    return new MillraceException(
        Fault.NOT_FOUND,
        "the model %s has no version %s".formatted(Refusals.quote(name), Refusals.quote(version)));
  }
}
