package dev.millrace.server.inference;

import dev.millrace.engine.Executable;
import dev.millrace.engine.ParameterNames;
import dev.millrace.engine.Value;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Signature;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import tools.jackson.core.JsonGenerator;

/**
 * A named executable as the protocol sees it. Its inputs are the parameters that are not bound to
 * the name, and its outputs are the arrays of its result.
 */
record Model(String name, Executable executable, Map<Integer, Value> bound) {
  /** Naming another executable replaces the model, so there is never a second version. */
  static final String VERSION = "1";

  /** An input or an output, and its place among the parameters or the result's arrays. */
  record Tensor(String name, int position, ArrayShape shape) {
    void writeFields(JsonGenerator json) {
      json.writeStringProperty("name", name)
          .writeStringProperty("datatype", Datatypes.of(shape.type()))
          .writeName("shape");
      writeDimensions(json);
    }

    private void writeDimensions(JsonGenerator json) {
      json.writeStartArray();
      shape.dimensions().forEach(size -> json.writeNumber(size.longValue()));
      json.writeEndArray();
    }
  }

  List<Tensor> inputs() {
    Signature signature = executable.signature();
    ParameterNames names = new ParameterNames(signature);
    List<Tensor> inputs = new ArrayList<>();
    for (int i = 0; i < signature.parameters().size(); i++) {
      if (bound.containsKey(i)) {
        continue;
      }
      if (!(signature.parameters().get(i) instanceof ArrayShape array)) {
        throw new MillraceException(
            Fault.UNSUPPORTED,
            "the protocol carries only arrays: bind parameter %d to the name, or use POST /executions"
                .formatted(i));
      }
      inputs.add(new Tensor(names.shortName(i), i, array));
    }
    return inputs;
  }

  List<Tensor> outputs() {
    List<Tensor> outputs = new ArrayList<>();
    for (ArrayShape leaf : executable.signature().result().leaves()) {
      outputs.add(new Tensor("output" + outputs.size(), outputs.size(), leaf));
    }
    return outputs;
  }

  void writeMetadata(JsonGenerator json) {
    writeIdentity(json).writeArrayPropertyStart("versions").writeString(VERSION).writeEndArray();
    Map.of("inputs", inputs(), "outputs", outputs())
        .forEach(
            (field, tensors) -> {
              json.writeArrayPropertyStart(field);
              for (Tensor tensor : tensors) {
                tensor.writeFields(json.writeStartObject());
                json.writeEndObject();
              }
              json.writeEndArray();
            });
    json.writeEndObject();
  }

  /** The same in Triton's words, which its tools ask for. */
  void writeConfiguration(JsonGenerator json) {
    writeIdentity(json).writeNumberProperty("max_batch_size", 0);
    Map.of("input", inputs(), "output", outputs())
        .forEach(
            (field, tensors) -> {
              json.writeArrayPropertyStart(field);
              for (Tensor tensor : tensors) {
                json.writeStartObject()
                    .writeStringProperty("name", tensor.name())
                    .writeStringProperty(
                        "data_type", "TYPE_" + Datatypes.of(tensor.shape().type()));
                tensor.writeDimensions(json.writeName("dims"));
                json.writeEndObject();
              }
              json.writeEndArray();
            });
    json.writeEndObject();
  }

  private JsonGenerator writeIdentity(JsonGenerator json) {
    return json.writeStartObject()
        .writeStringProperty("name", name)
        .writeStringProperty("platform", "xla_hlo");
  }
}
