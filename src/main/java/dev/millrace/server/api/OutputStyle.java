package dev.millrace.server.api;

import dev.millrace.engine.Buffer;
import dev.millrace.engine.Value;
import dev.millrace.server.http.Options;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.format.JsonLiteralWriter;
import dev.millrace.tensor.format.Refusals;
import tools.jackson.core.JsonGenerator;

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

  /** Buffers are written as references, whatever the option says. */
  void write(Value value, JsonGenerator json) {
    switch (value) {
      case Value.Host host -> write(host.literal(), json);
      case Buffer buffer ->
          json.writeStartObject().writeStringProperty("buffer", buffer.id()).writeEndObject();
      case Value.Tuple tuple -> {
        json.writeStartObject().writeArrayPropertyStart("tuple");
        tuple.elements().forEach(element -> write(element, json));
        json.writeEndArray().writeEndObject();
      }
    }
  }

  void write(Literal literal, JsonGenerator json) {
    writer.write(literal, json);
  }
}
