package dev.millrace.hlo.expand;

import dev.millrace.hlo.CallOptions;
import dev.millrace.tensor.Fault;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.MissingNode;

/**
 * A {@code backend_config} in protobuf's JSON: a key is in snake case or camel case, an enum is a
 * name or a number, and a field that is zero, false or empty may be left out. Any other field that
 * is not understood is refused, and one of the wrong kind throws a {@link JacksonException}.
 */
final class LibraryConfig {
  /** What XLA's GPU back end notes about when and where any instruction runs. */
  private static final Set<String> SCHEDULING =
      Set.of(
          "device_type",
          "force_earliest_schedule",
          "operation_queue_id",
          "reification_cost",
          "wait_on_operation_queues");

  private final Written call;
  private final Map<String, JsonNode> fields = new LinkedHashMap<>();

  private LibraryConfig(Written call, JsonNode json) {
    this.call = call;
    call.require(json.isObject() || json.isMissingNode(), "its backend_config must hold objects");
    for (Map.Entry<String, JsonNode> field : json.properties()) {
      String name = field.getKey().replaceAll("(?=[A-Z])", "_").toLowerCase(Locale.ROOT);
      call.require(
          field.getValue().isNull() || fields.put(name, field.getValue()) == null,
          "its backend_config gives a key in both spellings");
    }
  }

  /** The configuration, or its section of that name. Newer dumps have one for each library. */
  static LibraryConfig of(Written w, Desugaring.Call call, String section, Set<String> understood) {
    LibraryConfig all =
        new LibraryConfig(w, JsonMapper.shared().readTree(call.custom().options().text()));
    return all.fields.containsKey(section)
        ? all.limitedTo(Set.of(section)).section(section, understood)
        : all.limitedTo(understood);
  }

  LibraryConfig section(String name, Set<String> understood) {
    return new LibraryConfig(call, field(name)).limitedTo(understood);
  }

  double number(String name, double absent) {
    return fields.containsKey(name) ? field(name).asDouble() : absent;
  }

  boolean flag(String name) {
    return fields.containsKey(name) && field(name).asBoolean();
  }

  /** The name of an enum's constant, given all of them in the order of their numbers. */
  String choice(String name, List<String> constants) {
    return fields.containsKey(name) ? constant(field(name), constants) : constants.getFirst();
  }

  List<String> choices(String name, List<String> constants) {
    return elements(name).map(value -> constant(value, constants)).toList();
  }

  List<Integer> integers(String name) {
    return elements(name).map(JsonNode::asInt).toList();
  }

  private JsonNode field(String name) {
    return fields.getOrDefault(name, MissingNode.getInstance());
  }

  private Stream<JsonNode> elements(String name) {
    call.require(
        field(name).isArray() || field(name).isMissingNode(),
        "its backend_config must give " + name + " as a list");
    return field(name).valueStream();
  }

  private static String constant(JsonNode value, List<String> constants) {
    String text = value.asString();
    return text.matches("\\d\\d?") && Integer.parseInt(text) < constants.size()
        ? constants.get(Integer.parseInt(text))
        : text;
  }

  private LibraryConfig limitedTo(Set<String> understood) {
    fields.forEach(
        (name, value) -> {
          if (!understood.contains(name) && !SCHEDULING.contains(name) && !isDefault(value)) {
            throw call.refusal(Fault.UNSUPPORTED, CallOptions.notUnderstood(name));
          }
        });
    return this;
  }

  private static boolean isDefault(JsonNode value) {
    return value.isContainer()
        ? value.isEmpty()
        : Set.of("", "0", "0.0", "false").contains(value.asString());
  }
}
