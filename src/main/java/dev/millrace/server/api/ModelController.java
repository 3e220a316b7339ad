package dev.millrace.server.api;

import dev.millrace.engine.Engine;
import dev.millrace.engine.model.ModelStatus;
import dev.millrace.engine.model.Models;
import dev.millrace.server.http.Exchange;
import dev.millrace.server.http.Options;
import dev.millrace.server.http.Payload;
import dev.millrace.server.http.Routed;
import dev.millrace.server.http.Routed.To;
import dev.millrace.tensor.format.Json;
import dev.millrace.tensor.format.Refusals;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.DeleteMapping;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PatchMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;

/** Models, once {@code POST /executables} has published them. */
@RestController
@Routed(To.ANY_POD)
final class ModelController {
  private static final String EXAMPLE = "{\"serving\": 2} or {\"callers\": [\"bob\"]}";

  private final Models models;

  ModelController(Engine engine) {
    this.models = engine.models();
  }

  @GetMapping("/models")
  void list(Exchange exchange) throws IOException {
    exchange.query();
    exchange.reply().json(models.list(exchange.caller()).stream().map(ModelJson::new).toList());
  }

  @GetMapping("/models/{name}")
  void get(@PathVariable String name, Exchange exchange) throws IOException {
    exchange.query();
    exchange.reply().json(new ModelJson(models.status(name, exchange.caller())));
  }

  @PatchMapping("/models/{name}")
  void update(@PathVariable String name, Exchange exchange) throws IOException {
    Options options = exchange.query("serving", "callers");
    Payload body = exchange.body();
    if (!body.isEmpty()) {
      exchange.readJson(body.stream(), json -> readFields(json, options));
    }
    OptionalInt serving =
        options.count("serving", 0).map(OptionalInt::of).orElse(OptionalInt.empty());
    Optional<List<String>> callers = options.texts("callers");
    if (serving.isEmpty() && callers.isEmpty()) {
      throw Refusals.invalid("say what to change, as in " + EXAMPLE);
    }
    ModelStatus changed = models.update(name, serving, callers, exchange.caller());
    exchange.reply().json(new ModelJson(changed));
  }

  @DeleteMapping("/models/{name}")
  void delete(@PathVariable String name, Exchange exchange) {
    exchange.query();
    models.delete(name, exchange.caller());
    exchange.reply().status(HttpStatus.NO_CONTENT);
  }

  @DeleteMapping("/models/{name}/versions/{version}")
  void deleteVersion(@PathVariable String name, @PathVariable String version, Exchange exchange) {
    Options options = exchange.query("version");
    options.put("version", version);
    models.deleteVersion(name, ProgramSource.version(options).orElseThrow(), exchange.caller());
    exchange.reply().status(HttpStatus.NO_CONTENT);
  }

  private static void readFields(JsonParser json, Options options) {
    if (json.currentToken() != JsonToken.START_OBJECT) {
      throw Refusals.unreadable("the body must be " + EXAMPLE + ", not " + Json.describe(json));
    }
    for (String field; (field = json.nextName()) != null; ) {
      json.nextToken();
      if (field.equals("callers")) {
        options.putTexts(field, json);
      } else {
        options.put(field, json);
      }
    }
  }
}
