package dev.millrace.server.api;

import dev.millrace.engine.Buffer;
import dev.millrace.engine.Value;
import dev.millrace.engine.Weight;
import dev.millrace.server.http.Options;
import dev.millrace.server.http.Streamed;
import dev.millrace.tensor.format.JsonLiteralWriter;
import dev.millrace.tensor.format.Refusals;
import java.util.Map;

/** The option {@code output}: how values stand in a JSON reply. */
enum OutputStyle {
  DATA(JsonLiteralWriter.DATA),
  BASE64(JsonLiteralWriter.BASE64),
  BUFFERS(JsonLiteralWriter.DATA),
  SUMMARY(JsonLiteralWriter.SUMMARY);

  private final JsonLiteralWriter writer;

  OutputStyle(JsonLiteralWriter writer) {
    this.writer = writer;
  }

  /** The option on a route that cannot make buffers. */
  static OutputStyle onHost(Options options, OutputStyle absent) {
    OutputStyle output = options.choice("output", OutputStyle.class).orElse(absent);
    if (output == BUFFERS && absent != BUFFERS) {
      throw Refusals.invalid("output must be data, base64 or summary on this route");
    }
    return output;
  }

  /** Buffers are shown as references, whatever the option says. */
  Object json(Value value) {
    return switch (value) {
      case Value.Host host -> (Streamed) json -> writer.write(host.literal(), json);
      case Weight weight -> json(Value.of(weight.literal()));
      case Buffer buffer -> Map.of("buffer", buffer.id());
      case Value.Tuple tuple -> Map.of("tuple", tuple.elements().stream().map(this::json).toList());
    };
  }
}
