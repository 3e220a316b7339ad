package dev.millrace.server.http;

import tools.jackson.core.JsonGenerator;
import tools.jackson.databind.JacksonSerializable;
import tools.jackson.databind.SerializationContext;
import tools.jackson.databind.jsontype.TypeSerializer;

/** A part of a JSON reply that writes itself, as a tensor must: it is too large to be objects. */
public interface Streamed extends JacksonSerializable {
  void write(JsonGenerator json);

  @Override
  default void serialize(JsonGenerator json, SerializationContext context) {
    write(json);
  }

  @Override
  default void serializeWithType(
      JsonGenerator json, SerializationContext context, TypeSerializer type) {
    write(json);
  }
}
