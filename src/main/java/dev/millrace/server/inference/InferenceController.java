package dev.millrace.server.inference;

import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.server.api.Catalog;
import dev.millrace.server.http.Exchange;
import dev.millrace.server.http.Routed;
import dev.millrace.server.http.Routed.To;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SequencedMap;
import org.springframework.boot.availability.ApplicationAvailability;
import org.springframework.boot.availability.ReadinessState;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

@RestController
@Routed(To.ANY_POD)
final class InferenceController {
  private static final String MODEL = "/v2/models/{name}";
  private static final String VERSIONED = MODEL + "/versions/" + Model.VERSION;

  private final Engine engine;
  private final Catalog catalog;
  private final ApplicationAvailability availability;

  InferenceController(Engine engine, Catalog catalog, ApplicationAvailability availability) {
    this.engine = engine;
    this.catalog = catalog;
    this.availability = availability;
  }

  @GetMapping("/v2")
  Map<String, Object> server() {
    String version = getClass().getPackage().getImplementationVersion();
    return Map.of(
        "name", "millrace",
        "version", Objects.requireNonNullElse(version, "unknown"),
        "extensions", List.of("binary_tensor_data", "model_configuration"));
  }

  @GetMapping("/v2/health/live")
  Map<String, Boolean> live() {
    return Map.of("live", true);
  }

  @GetMapping("/v2/health/ready")
  Map<String, Boolean> ready() {
    if (availability.getReadinessState() != ReadinessState.ACCEPTING_TRAFFIC) {
      throw new MillraceException(Fault.UNAVAILABLE, "Millrace is starting or shutting down");
    }
    return Map.of("ready", true);
  }

  @GetMapping({MODEL, VERSIONED})
  void metadata(@PathVariable String name, Exchange exchange) throws IOException {
    exchange.reply().json(model(name, exchange).metadata());
  }

  @GetMapping({MODEL + "/config", VERSIONED + "/config"})
  void configuration(@PathVariable String name, Exchange exchange) throws IOException {
    exchange.reply().json(model(name, exchange).config());
  }

  @GetMapping({MODEL + "/ready", VERSIONED + "/ready"})
  Map<String, Object> modelReady(@PathVariable String name) {
    catalog.executable(name);
    return Map.of("name", name, "ready", true);
  }

  @PostMapping({MODEL + "/infer", VERSIONED + "/infer"})
  void infer(@PathVariable String name, Exchange exchange) throws IOException {
    Model model = model(name, exchange);
    InferenceRequest request = new InferenceRequest(exchange, model);
    SequencedMap<Model.Tensor, Boolean> outputs = request.outputs();
    Literal result =
        engine
            .invoke(model.executable())
            .owner(exchange.owner())
            .arguments(request.arguments())
            .cancelWhen(exchange.watchForHangUp())
            .run()
            .literal();
    exchange.budget().charge(result.shape());
    new InferenceReply(model, request.id(), outputs, result.leaves()).send(exchange.reply());
  }

  private Model model(String name, Exchange exchange) {
    Executable executable = catalog.executable(name);
    return new Model(name, executable, catalog.bound(name, executable, exchange));
  }
}
