package dev.millrace.hlo.expand;

import java.util.List;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/**
 * A {@code backend_config} in JSON. XLA may leave out a field that is zero or false; one that is
 * there and of another kind throws a {@link JacksonException}.
 */
record LibraryConfig(JsonNode json) {
  /** The configuration, or its section of that name. Newer dumps have one for each library. */
  static LibraryConfig of(Desugaring.Call call, String section) {
    JsonNode all = JsonMapper.shared().readTree(call.custom().options().text());
    return new LibraryConfig(all.has(section) ? all.get(section) : all);
  }

  double number(String name, double absent) {
    return json.has(name) ? json.get(name).asDouble() : absent;
  }

  boolean flag(String name) {
    return json.has(name) && json.get(name).asBoolean();
  }

  String text(String name, String absent) {
    return json.has(name) ? json.get(name).asString() : absent;
  }

  List<String> texts(String section, String name) {
    return json.path(section).path(name).valueStream().map(JsonNode::asString).toList();
  }

  List<Integer> integers(String section, String name) {
    return json.path(section).path(name).valueStream().map(JsonNode::asInt).toList();
  }
}
