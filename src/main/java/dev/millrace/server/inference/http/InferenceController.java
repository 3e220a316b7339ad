package dev.millrace.server.inference.http;

import dev.millrace.server.http.Exchange;
import dev.millrace.server.http.Payload;
import dev.millrace.server.http.Routed;
import dev.millrace.server.http.Routed.To;
import dev.millrace.server.inference.InferenceResponse;
import dev.millrace.server.inference.InferenceService;
import dev.millrace.server.inference.ModelReference;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.io.IOException;
import java.util.Map;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

@RestController
@Routed(To.ANY_POD)
final class InferenceController {
  private static final String MODEL = "/v2/models/{name}";
  private static final String VERSION = MODEL + "/versions/{version}";

  private final InferenceService service;

  InferenceController(InferenceService service) {
    this.service = service;
  }

  @GetMapping("/v2")
  void server(Exchange exchange) throws IOException {
    exchange.reply().json(service.serverMetadata());
  }

  @GetMapping("/v2/health/live")
  void live(Exchange exchange) throws IOException {
    probe("live", "liveness", service.isLive(), exchange);
  }

  @GetMapping("/v2/health/ready")
  void ready(Exchange exchange) throws IOException {
    probe("ready", "readiness", service.isReady(), exchange);
  }

  @GetMapping({MODEL, VERSION})
  void metadata(@PathVariable Map<String, String> path, Exchange exchange) throws IOException {
    exchange.reply().json(service.metadata(model(path, exchange)));
  }

  @GetMapping({MODEL + "/config", VERSION + "/config"})
  void config(@PathVariable Map<String, String> path, Exchange exchange) throws IOException {
    exchange.reply().json(service.config(model(path, exchange)));
  }

  @GetMapping({MODEL + "/ready", VERSION + "/ready"})
  void modelReady(@PathVariable Map<String, String> path, Exchange exchange) throws IOException {
    ModelReference model = model(path, exchange);
    service.checkReady(model);
    exchange.reply().json(Map.of("name", model.name(), "ready", true));
  }

  @GetMapping({"/v2/models/stats", MODEL + "/stats", VERSION + "/stats"})
  void statistics(@PathVariable Map<String, String> path, Exchange exchange) throws IOException {
    exchange.reply().json(service.statistics(model(path, exchange)));
  }

  @PostMapping({MODEL + "/infer", VERSION + "/infer"})
  void infer(@PathVariable Map<String, String> path, Exchange exchange) throws IOException {
    InferenceBody body = new InferenceBody(exchange);
    InferenceResponse response = service.infer(model(path, exchange), exchange.budget(), body);
    new InferenceReply(response, body::wantsBytes).send(exchange.reply());
  }

  @PostMapping("/v2/repository/index")
  void index(Exchange exchange) throws IOException {
    boolean onlyReady = fields(exchange).own().flag("ready").orElse(false);
    exchange.reply().json(service.index(exchange.caller(), onlyReady));
  }

  @PostMapping("/v2/repository/models/{name}/load")
  void load(@PathVariable Map<String, String> path, Exchange exchange) throws IOException {
    service.load(model(path, exchange), !fields(exchange).parameters().values().isEmpty());
    exchange.reply().json(Map.of());
  }

  @PostMapping("/v2/repository/models/{name}/unload")
  void unload(@PathVariable Map<String, String> path, Exchange exchange) {
    service.unload(model(path, exchange));
  }

  private static void probe(String word, String probe, boolean passes, Exchange exchange)
      throws IOException {
    if (!passes) {
      throw new MillraceException(
          Fault.UNAVAILABLE,
          "Millrace is not %s: /actuator/health/%s says why".formatted(word, probe));
    }
    exchange.reply().json(Map.of(word, true));
  }

  /** Of a body that may be left out. */
  private static ProtocolObject fields(Exchange exchange) throws IOException {
    ProtocolObject fields = new ProtocolObject(exchange.budget());
    Payload body = exchange.body();
    if (!body.isEmpty()) {
      exchange.readJson(body.stream(), fields::read);
    }
    return fields;
  }

  private static ModelReference model(Map<String, String> path, Exchange exchange) {
    return new ModelReference(
        path.getOrDefault("name", ""), path.getOrDefault("version", ""), exchange.caller());
  }
}
