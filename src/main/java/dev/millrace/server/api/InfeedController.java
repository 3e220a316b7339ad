package dev.millrace.server.api;

import dev.millrace.engine.Engine;
import dev.millrace.engine.Job;
import dev.millrace.engine.Value;
import dev.millrace.server.http.Exchange;
import dev.millrace.server.http.Options;
import dev.millrace.server.http.Payload;
import dev.millrace.server.http.Problem;
import dev.millrace.server.http.Routed;
import dev.millrace.server.http.Routed.To;
import dev.millrace.status.FeedReceipt;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.JsonLiteralReader;
import dev.millrace.tensor.format.LiteralFormat;
import dev.millrace.tensor.format.ReadBudget;
import dev.millrace.tensor.format.Refusals;
import dev.millrace.tensor.format.ShapeText;
import dev.millrace.tensor.format.UncheckedValue;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.DeleteMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;

@RestController
@Routed(To.JOB_PART)
final class InfeedController {
  private static final Duration DEFAULT_WAIT = Duration.ofSeconds(5);

  private final Engine engine;
  private final Catalog catalog;

  InfeedController(Engine engine, Catalog catalog) {
    this.engine = engine;
    this.catalog = catalog;
  }

  @PostMapping("/jobs/{id}/infeed")
  void feed(@PathVariable String id, Exchange exchange) throws IOException {
    Options options = exchange.query("replica", "step", "wait", "shape");
    Job job = engine.jobs().get(id, exchange.owner());
    OptionalInt replica = options.count("replica", 0).stream().mapToInt(i -> i).findAny();
    OptionalLong step = options.number("step", 0).stream().mapToLong(i -> i).findAny();
    Duration wait = exchange.patience(options, DEFAULT_WAIT);
    List<Value> values =
        readValues(exchange, job.infeedShapes(), options.text("shape").map(ShapeText::parse));
    FeedReceipt receipt = job.feed(values, replica, step, wait);
    exchange.recycleValues();
    if (receipt.refusal().isPresent()) {
      throw Problem.of(receipt.refusal().get()).with("nextStep", receipt.nextStep()).raise();
    }
    exchange.reply().json(Map.of("nextStep", receipt.nextStep()));
  }

  @DeleteMapping("/jobs/{id}/infeed")
  void close(@PathVariable String id, Exchange exchange) {
    exchange.query();
    engine.jobs().get(id, exchange.owner()).closeInfeed();
    exchange.reply().status(HttpStatus.NO_CONTENT);
  }

  private List<Value> readValues(Exchange exchange, List<Shape> shapes, Optional<Shape> stated)
      throws IOException {
    Shape shape = stated.orElse(shapes.size() == 1 ? shapes.getFirst() : null);
    Payload body = exchange.body();
    List<UncheckedValue> drafts =
        !body.isMultipart() && body.format(shape) == LiteralFormat.JSON
            ? readJson(exchange, body)
            : exchange.readLiterals(body, shape);
    Values finisher = new Values(catalog, exchange);
    List<Value> values = new ArrayList<>();
    for (UncheckedValue draft : drafts) {
      UncheckedValue shaped =
          stated.<UncheckedValue>map(it -> new UncheckedValue.Stated(draft, it)).orElse(draft);
      values.add(Refusals.at("value " + values.size(), () -> finisher.forInfeed(shaped, shapes)));
    }
    return values;
  }

  private static List<UncheckedValue> readJson(Exchange exchange, Payload body) {
    List<UncheckedValue> drafts = new ArrayList<>();
    exchange.readJson(body.stream(), json -> drafts.addAll(oneOrMany(json, exchange.budget())));
    return drafts;
  }

  private static List<UncheckedValue> oneOrMany(JsonParser json, ReadBudget budget) {
    JsonLiteralReader literals = new JsonLiteralReader(json, budget);
    if (json.currentToken() != JsonToken.START_OBJECT) {
      return List.of(literals.read());
    }
    if (!"values".equals(json.nextName())) {
      return List.of(literals.readFields());
    }
    json.nextToken();
    List<UncheckedValue> drafts = literals.readList(index -> "value " + index);
    if (json.nextName() != null) {
      throw Refusals.invalid(
          "nothing stands beside values: replica, step and wait go in the query");
    }
    return drafts;
  }
}
