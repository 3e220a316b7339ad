package dev.millrace.server.api;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import dev.millrace.engine.Buffer;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Value;
import dev.millrace.server.http.Exchange;
import dev.millrace.server.http.Options;
import dev.millrace.server.http.Routed;
import dev.millrace.server.http.Routed.To;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.LiteralFormat;
import dev.millrace.tensor.format.Refusals;
import dev.millrace.tensor.format.ShapeText;
import dev.millrace.tensor.format.UncheckedValue;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.DeleteMapping;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

@RestController
final class BufferController {
  private record BufferJson(String id, Shape shape, String device, long bytes, long paddedBytes) {
    BufferJson(Buffer it) {
      this(it.id(), it.shape(), it.device(), it.bytes(), it.paddedBytes());
    }
  }

  /** A file of one array also answers as that array alone would. */
  private record ArchiveJson(
      @JsonUnwrapped @Nullable BufferJson only, Map<String, BufferJson> buffers) {}

  private final Engine engine;
  private final Catalog catalog;

  BufferController(Engine engine, Catalog catalog) {
    this.engine = engine;
    this.catalog = catalog;
  }

  @PostMapping("/buffers")
  @Routed(To.ANY_POD)
  void upload(Exchange exchange) throws IOException {
    Options options = exchange.query("platform", "device", "shape");
    String place = place(options);
    Shape shape = options.text("shape").map(ShapeText::parse).orElse(null);
    List<UncheckedValue> drafts = exchange.readLiterals(exchange.body(), shape);
    if (drafts.size() != 1) {
      throw Refusals.invalid("send one literal or file; an npz or safetensors file may hold many");
    }
    if (shape == null && drafts.getFirst() instanceof UncheckedValue.Archive archive) {
      SequencedMap<String, Buffer> buffers = uploadAll(archive, place, exchange);
      catalog.publish(List.copyOf(buffers.values()));
      exchange.reply().status(HttpStatus.CREATED).json(json(buffers));
    } else {
      Buffer buffer = upload(drafts.getFirst(), shape, place, exchange);
      catalog.publish(List.of(buffer));
      exchange
          .reply()
          .status(HttpStatus.CREATED)
          .location("/buffers/" + buffer.id())
          .json(new BufferJson(buffer));
    }
  }

  @GetMapping("/buffers")
  @Routed(To.ALL_BUFFERS)
  void list(Exchange exchange) throws IOException {
    exchange.query();
    exchange
        .reply()
        .json(engine.buffers().list(exchange.owner()).stream().map(BufferJson::new).toList());
  }

  @GetMapping("/buffers/{id}")
  @Routed(To.BUFFER)
  void download(@PathVariable String id, Exchange exchange) throws IOException {
    OutputStyle output = OutputStyle.onHost(exchange.query("output"), OutputStyle.DATA);
    Buffer buffer = engine.buffers().get(id, exchange.owner());
    LiteralFormat format = exchange.reply().acceptedFormat();
    format.checkHolds(buffer.shape());
    exchange.budget().charge(buffer.shape());
    Literal literal = buffer.literal();
    if (format == LiteralFormat.JSON) {
      exchange.reply().json(output.json(Value.of(literal)));
    } else {
      exchange.reply().literal(format, literal);
    }
  }

  @DeleteMapping("/buffers/{id}")
  @Routed(To.BUFFER)
  void delete(@PathVariable String id, Exchange exchange) {
    exchange.query();
    engine.buffers().get(id, exchange.owner()).close();
    exchange.reply().status(HttpStatus.NO_CONTENT);
  }

  private String place(Options options) {
    String platform = options.text("platform").orElse(null);
    String device = options.text("device").orElse(null);
    if (device == null) {
      return platform == null ? engine.defaultPlatform() : platform;
    }
    if (platform != null && !device.startsWith(platform + ":")) {
      throw Refusals.invalid(
          "%s is not a device of %s".formatted(Refusals.quote(device), Refusals.quote(platform)));
    }
    return device;
  }

  private Buffer upload(
      UncheckedValue draft, @Nullable Shape shape, String place, Exchange exchange) {
    Values values = new Values(catalog, exchange);
    Value value = draft.finish(shape, values);
    return value instanceof Value.Host(Literal literal)
        ? engine.buffers().move(literal, place, exchange.owner())
        : engine.buffers().upload(value, place, exchange.owner());
  }

  /** All or none. */
  private SequencedMap<String, Buffer> uploadAll(
      UncheckedValue.Archive archive, String place, Exchange exchange) {
    SequencedMap<String, Buffer> buffers = new LinkedHashMap<>();
    try {
      archive
          .entries()
          .forEach(
              (name, draft) ->
                  buffers.put(
                      name,
                      Refusals.at(
                          "array " + Refusals.quote(name),
                          () -> upload(draft, null, place, exchange))));
    } catch (RuntimeException e) {
      buffers.values().forEach(Buffer::close);
      throw e;
    }
    return buffers;
  }

  private static ArchiveJson json(SequencedMap<String, Buffer> buffers) {
    SequencedMap<String, BufferJson> all = new LinkedHashMap<>();
    buffers.forEach((name, buffer) -> all.put(name, new BufferJson(buffer)));
    return new ArchiveJson(all.size() == 1 ? all.firstEntry().getValue() : null, all);
  }
}
