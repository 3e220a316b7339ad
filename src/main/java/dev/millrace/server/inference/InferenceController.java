package dev.millrace.server.inference;

import dev.millrace.engine.Engine;
import dev.millrace.engine.model.ModelLease;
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
import java.util.OptionalInt;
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
  private static final String VERSIONED = MODEL + "/versions/{version}";

  private final Engine engine;
  private final ApplicationAvailability availability;

  InferenceController(Engine engine, ApplicationAvailability availability) {
    this.engine = engine;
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
    if (availability.getReadinessState() != ReadinessState.ACCEPTING_TRAFFIC
        || !engine.models().isReady()) {
      throw new MillraceException(Fault.UNAVAILABLE, "Millrace is starting or shutting down");
    }
    return Map.of("ready", true);
  }

  @GetMapping({MODEL, VERSIONED})
  void metadata(@PathVariable Map<String, String> path, Exchange exchange) throws IOException {
    try (ModelLease lease = lease(path, exchange)) {
      exchange.reply().json(model(lease).metadata());
    }
  }

  @GetMapping({MODEL + "/config", VERSIONED + "/config"})
  void configuration(@PathVariable Map<String, String> path, Exchange exchange) throws IOException {
    try (ModelLease lease = lease(path, exchange)) {
      exchange.reply().json(model(lease).config());
    }
  }

  @GetMapping({MODEL + "/ready", VERSIONED + "/ready"})
  Map<String, Object> modelReady(@PathVariable Map<String, String> path, Exchange exchange) {
    try (ModelLease lease = lease(path, exchange)) {
      return Map.of("name", lease.name(), "ready", true);
    }
  }

  @PostMapping({MODEL + "/infer", VERSIONED + "/infer"})
  void infer(@PathVariable Map<String, String> path, Exchange exchange) throws IOException {
    try (ModelLease lease = lease(path, exchange)) {
      Model model = model(lease);
      InferenceRequest request = new InferenceRequest(exchange, model);
      SequencedMap<Model.Tensor, Boolean> outputs = request.outputs();
      Literal result =
          lease.call(request.arguments()).cancelWhen(exchange.watchForHangUp()).run().literal();
      exchange.budget().charge(result.shape());
      new InferenceReply(model, request.id(), outputs, result.leaves()).send(exchange.reply());
    }
  }

  private ModelLease lease(Map<String, String> path, Exchange exchange) {
    String version = path.get("version");
    if (version != null && !version.matches("\\d{1,9}")) {
      throw new MillraceException(Fault.NOT_FOUND, "a version is a number");
    }
    return engine
        .models()
        .lease(
            Objects.requireNonNull(path.get("name")),
            version == null ? OptionalInt.empty() : OptionalInt.of(Integer.parseInt(version)),
            exchange.caller());
  }

  private static Model model(ModelLease it) {
    return new Model(
        it.name(), String.valueOf(it.version()), it.executable(), it.weightPositions());
  }
}
