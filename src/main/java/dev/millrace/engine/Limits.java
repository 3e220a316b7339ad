package dev.millrace.engine;

import dev.millrace.frontend.Program;
import dev.millrace.hlo.text.ParseOptions;
import dev.millrace.tensor.Fault;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;

/** A value for each {@link Limit}. Immutable. */
public final class Limits {
  public static final Limits DEFAULTS = new Limits(Map.of());

  private final Map<Limit, Long> chosen;

  private Limits(Map<Limit, Long> chosen) {
    this.chosen = chosen;
  }

  /** These limits with one changed, in its {@link Limit#unit}. */
  public Limits with(Limit limit, long value) {
    if (value < Math.min(1, limit.defaultValue())) {
      throw limit.refusal(Fault.INVALID_ARGUMENT, "a limit must be positive, not " + value);
    }
    Map<Limit, Long> changed = new HashMap<>(chosen);
    changed.put(limit, value);
    return new Limits(Map.copyOf(changed));
  }

  public Limits with(Limit limit, Duration value) {
    if (limit.unit() != Limit.Unit.MILLISECONDS) {
      throw limit.refusal(Fault.INVALID_ARGUMENT, "this limit is not a time");
    }
    return with(limit, value.toMillis());
  }

  public long get(Limit limit) {
    return chosen.getOrDefault(limit, limit.defaultValue());
  }

  /** Refuses a program that is past {@link Limit#onSizeOf} its format. */
  public void checkSize(Program program) {
    Limit limit = Limit.onSizeOf(program.format());
    if (program.size() > get(limit)) {
      throw limit.refusal(Fault.TOO_LARGE, "the module has more than " + get(limit) + " bytes");
    }
  }

  /** Those that bound the reading of a module. */
  ParseOptions parseOptions() {
    return new ParseOptions(
        forParser(Limit.INSTRUCTIONS),
        forParser(Limit.TUPLE_DEPTH),
        forParser(Limit.CALL_DEPTH),
        Optional.empty());
  }

  int count(Limit limit) {
    return Math.clamp(get(limit), 0, Integer.MAX_VALUE);
  }

  Duration time(Limit limit) {
    return Duration.ofMillis(get(limit));
  }

  OptionalLong deviceMemory() {
    long bytes = get(Limit.DEVICE_MEMORY);
    return bytes == 0 ? OptionalLong.empty() : OptionalLong.of(bytes);
  }

  private ParseOptions.Limit forParser(Limit limit) {
    return new ParseOptions.Limit(count(limit), limit.property());
  }
}
