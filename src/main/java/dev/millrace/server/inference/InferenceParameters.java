package dev.millrace.server.inference;

import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.Refusals;
import java.util.Map;
import java.util.Optional;

/**
 * The parameters of a request or of a tensor. Clients may add their own, so an unknown one is
 * passed over.
 *
 * @param values each a {@code Boolean}, a {@code Long}, or a description of anything else
 */
public record InferenceParameters(Map<String, Object> values) {
  public static final InferenceParameters NONE = new InferenceParameters(Map.of());

  public InferenceParameters {
    if (values.containsKey("shared_memory_region")) {
      throw new MillraceException(
          Fault.UNSUPPORTED, "shared_memory_region is not served: send the data in the request");
    }
  }

  public Optional<Boolean> flag(String name) {
    return get(name, Boolean.class, "true or false");
  }

  public Optional<Long> count(String name) {
    Optional<Long> count = get(name, Long.class, "a whole number");
    if (count.orElse(0L) < 0) {
      throw Refusals.invalid("the parameter " + name + " cannot be negative");
    }
    return count;
  }

  private <T> Optional<T> get(String name, Class<T> type, String what) {
    Object value = values.get(name);
    if (value != null && !type.isInstance(value)) {
      throw Refusals.invalid("the parameter %s must be %s, not %s".formatted(name, what, value));
    }
    return Optional.ofNullable(type.cast(value));
  }
}
