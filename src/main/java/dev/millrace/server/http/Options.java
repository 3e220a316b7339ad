package dev.millrace.server.http;

import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.Json;
import dev.millrace.tensor.format.Refusals;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.Duration;
import java.time.format.DateTimeParseException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.databind.JsonNode;

/**
 * A request's named settings. They mean the same, and are refused in the same words, whether they
 * came as query parameters, as fields of JSON or as parts of a form.
 */
public final class Options {
  private static final int LONGEST_VALUE = 1 << 16;
  private static final Duration LONGEST_DURATION = Duration.ofDays(36_500);
  private static final Pattern DURATION =
      Pattern.compile("(\\d{1,18}(?:\\.\\d{1,18})?) ?(ns|us|ms|s|m|h|d)");

  private static final Pattern SIZE = Pattern.compile("([^:=]++)[:=](\\d{1,18})");

  private final List<String> known;
  private final Map<String, String> values = new HashMap<>();

  Options(String... known) {
    this.known = List.of(known);
  }

  public void put(String name, String value) {
    checkKnown(name);
    if (value.length() > LONGEST_VALUE) {
      throw Refusals.invalid(name + " is longer than " + LONGEST_VALUE + " characters");
    }
    String earlier = values.put(name, value);
    if (earlier != null && !earlier.equals(value)) {
      throw Refusals.invalid(name + " is given twice, with different values");
    }
  }

  /** Takes the current token as a value. Null is the same as leaving the field out. */
  public void put(String name, JsonParser json) {
    checkKnown(name);
    if (json.currentToken().isStructStart()) {
      throw Refusals.invalid(name + " must be a single value, not " + Json.describe(json));
    }
    if (json.currentToken() != JsonToken.VALUE_NULL) {
      put(name, json.getString());
    }
  }

  /** Takes the current array as a query would spell it, with commas. */
  public void putList(String name, JsonParser json) {
    if (json.currentToken() != JsonToken.START_ARRAY) {
      put(name, json);
      return;
    }
    StringJoiner list = new StringJoiner(",");
    while (json.nextToken().isScalarValue() && list.length() <= LONGEST_VALUE) {
      list.add(json.getString());
    }
    if (json.currentToken() != JsonToken.END_ARRAY) {
      throw Refusals.invalid(name + " must be a short list of single values");
    }
    put(name, list.toString());
  }

  /** Takes the current token as a list of texts, which may hold commas, for {@link #texts}. */
  public void putTexts(String name, JsonParser json) {
    if (json.currentToken() != JsonToken.START_ARRAY) {
      put(name, json);
      return;
    }
    List<String> texts = new ArrayList<>();
    int length = 0;
    while (json.nextToken() == JsonToken.VALUE_STRING && length <= LONGEST_VALUE) {
      texts.add(json.getString());
      length += texts.getLast().length() + 1;
    }
    if (json.currentToken() != JsonToken.END_ARRAY) {
      throw Refusals.invalid(name + " must be a list of strings, of at most 64 KiB in all");
    }
    put(name, Reply.JSON.writeValueAsString(texts));
  }

  /** Takes the current object of numbers as a query would spell it, for {@link #sizes}. */
  public void putSizes(String name, JsonParser json) {
    if (json.currentToken() != JsonToken.START_OBJECT) {
      put(name, json);
      return;
    }
    StringJoiner list = new StringJoiner(",");
    for (String key; list.length() <= LONGEST_VALUE && (key = json.nextName()) != null; ) {
      if (json.nextToken() != JsonToken.VALUE_NUMBER_INT) {
        throw Refusals.invalid(name + " must hold whole numbers, not " + Json.describe(json));
      }
      list.add(key + "=" + json.getString());
    }
    put(name, list.toString());
  }

  /** Sizes by name: {@code b=4,n=8}, or the same as a JSON object. */
  public Map<String, Long> sizes(String name) {
    Map<String, Long> sizes = new HashMap<>();
    String list = text(name).orElse("").replaceAll("[{}\"\\s]", "");
    for (String entry : list.isEmpty() ? new String[0] : list.split(",", -1)) {
      Matcher size = SIZE.matcher(entry);
      if (!size.matches() || sizes.put(size.group(1), Long.valueOf(size.group(2))) != null) {
        throw mustBe(name, "one size for each name, as in {\"b\":4} or b=4");
      }
    }
    return sizes;
  }

  /** Notes an object of options, which a query spells {@code group.name}. */
  public void putGroup(String group) {
    values.putIfAbsent(group, "");
  }

  public boolean hasGroup(String group) {
    for (String name : values.keySet()) {
      if (name.startsWith(group)) {
        return true;
      }
    }
    return false;
  }

  public Optional<String> text(String name) {
    return Optional.ofNullable(values.get(name));
  }

  /** A JSON array of strings, or texts with commas between them. */
  public Optional<List<String>> texts(String name) {
    return text(name)
        .map(
            value -> {
              if (!value.startsWith("[")) {
                return value.isBlank() ? List.of() : List.of(value.split(",", -1));
              }
              try {
                return Reply.JSON.readTree(value).valueStream().map(JsonNode::asString).toList();
              } catch (JacksonException e) {
                throw mustBe(name, "a JSON array of strings, or a list with commas");
              }
            });
  }

  /** A name alone, as in {@code ?random}, switches it on. */
  public Optional<Boolean> flag(String name) {
    return text(name)
        .map(
            value ->
                switch (value.toLowerCase(Locale.ROOT)) {
                  case "true", "1", "" -> true;
                  case "false", "0" -> false;
                  default -> throw mustBe(name, "true or false");
                });
  }

  public Optional<Long> number(String name, long least) {
    return number(name, least, Long.MAX_VALUE);
  }

  public Optional<Integer> count(String name, int least) {
    return number(name, least, Integer.MAX_VALUE).map(Long::intValue);
  }

  /** One of an enum's constants, in lower case. */
  public <E extends Enum<E>> Optional<E> choice(String name, Class<E> kind) {
    List<E> constants = Arrays.asList(kind.getEnumConstants());
    return text(name)
        .map(
            value ->
                constants.stream()
                    .filter(constant -> constant.name().equalsIgnoreCase(value))
                    .findFirst()
                    .orElseThrow(
                        () ->
                            mustBe(
                                name, "one of " + constants.toString().toLowerCase(Locale.ROOT))));
  }

  /** A number with a unit, or ISO 8601. A bare number other than 0 could mean either s or ms. */
  public Optional<Duration> duration(String name) {
    return text(name)
        .map(
            value ->
                parseDuration(value)
                    .filter(duration -> !duration.isNegative())
                    .map(d -> d.compareTo(LONGEST_DURATION) > 0 ? LONGEST_DURATION : d)
                    .orElseThrow(() -> mustBe(name, "a time with its unit, such as 30s or 500ms")));
  }

  private Optional<Long> number(String name, long least, long most) {
    return text(name)
        .map(
            value -> {
              try {
                long number =
                    Long.parseLong(
                        value.endsWith(".0") ? value.substring(0, value.length() - 2) : value);
                if (number >= least && number <= most) {
                  return number;
                }
              } catch (NumberFormatException e) {
                throw mustBe(name, "a whole number");
              }
              throw mustBe(name, "from " + least + " to " + most);
            });
  }

  private static Optional<Duration> parseDuration(String text) {
    Matcher matcher = DURATION.matcher(text);
    if (!matcher.matches()) {
      try {
        return Optional.of(text.equals("0") ? Duration.ZERO : Duration.parse(text));
      } catch (DateTimeParseException e) {
        return Optional.empty();
      }
    }
    long unit =
        switch (matcher.group(2)) {
          case "ns" -> 1;
          case "us" -> 1_000;
          case "ms" -> 1_000_000;
          case "s" -> Duration.ofSeconds(1).toNanos();
          case "m" -> Duration.ofMinutes(1).toNanos();
          case "h" -> Duration.ofHours(1).toNanos();
          default -> Duration.ofDays(1).toNanos();
        };
    return Optional.of(
        Duration.ofNanos(
            new BigDecimal(matcher.group(1))
                .multiply(BigDecimal.valueOf(unit))
                .min(BigDecimal.valueOf(Long.MAX_VALUE))
                .setScale(0, RoundingMode.UP)
                .longValue()));
  }

  public boolean knows(String name) {
    return known.contains(name);
  }

  public void checkKnown(String name) {
    if (!knows(name)) {
      throw Refusals.invalid(
          "%s is not known here; this route takes %s"
              .formatted(
                  Refusals.quote(name), known.isEmpty() ? "no options" : String.join(", ", known)));
    }
  }

  private MillraceException mustBe(String name, String what) {
    return Refusals.invalid(
        name + " must be " + what + ", not " + Refusals.quote(values.getOrDefault(name, "")));
  }
}
