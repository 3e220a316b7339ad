package dev.millrace.server.inference.http;

import dev.millrace.server.inference.InferenceParameters;
import dev.millrace.tensor.format.Json;
import dev.millrace.tensor.format.JsonLiteralReader;
import dev.millrace.tensor.format.ReadBudget;
import dev.millrace.tensor.format.Refusals;
import dev.millrace.tensor.format.UncheckedValue;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;

/**
 * The JSON of a request, or of one of its tensors. It is read as a stream, because data is too
 * large to become objects, and its fields come in any order. Clients may add their own.
 */
final class ProtocolObject {
  final List<ProtocolObject> inputs = new ArrayList<>();
  final List<ProtocolObject> outputs = new ArrayList<>();
  String id = "";
  String name = "";
  String datatype = "";
  List<Long> shape = List.of();
  @Nullable UncheckedValue data;

  private final ReadBudget budget;
  private final Map<String, Object> others = new HashMap<>();
  private InferenceParameters parameters = InferenceParameters.NONE;

  ProtocolObject(ReadBudget budget) {
    this.budget = budget;
  }

  void read(JsonParser json) {
    readObject(
        json,
        field -> {
          switch (field) {
            case "id" -> id = text(json, field);
            case "name" -> name = text(json, field);
            case "datatype" -> datatype = text(json, field);
            case "shape" -> shape = Json.dimensions(json, field);
            case "data" -> data = new JsonLiteralReader(json, budget).read();
            case "inputs" -> readTensors(json, inputs);
            case "outputs" -> readTensors(json, outputs);
            case "parameters" -> parameters = readParameters(json);
            default -> others.put(field, scalar(json));
          }
        });
  }

  InferenceParameters parameters() {
    return parameters;
  }

  /** The fields that are none of the above. */
  InferenceParameters own() {
    return new InferenceParameters(others);
  }

  private void readTensors(JsonParser json, List<ProtocolObject> tensors) {
    expect(json, JsonToken.START_ARRAY, "an array of tensors");
    while (json.nextToken() != JsonToken.END_ARRAY) {
      budget.chargeValue();
      tensors.add(new ProtocolObject(budget));
      tensors.getLast().read(json);
    }
  }

  private InferenceParameters readParameters(JsonParser json) {
    Map<String, Object> values = new HashMap<>();
    readObject(json, parameter -> values.put(parameter, scalar(json)));
    return new InferenceParameters(values);
  }

  /** Gives {@code reader} the name of each field that is not null, at the start of its value. */
  private void readObject(JsonParser json, Consumer<String> reader) {
    expect(json, JsonToken.START_OBJECT, "an object");
    for (String field; (field = json.nextName()) != null; ) {
      budget.chargeValue();
      if (json.nextToken() != JsonToken.VALUE_NULL) {
        reader.accept(field);
      }
    }
  }

  private static Object scalar(JsonParser json) {
    JsonToken token = json.currentToken();
    if (token.isBoolean()) {
      return json.getBooleanValue();
    }
    if (token == JsonToken.VALUE_NUMBER_INT
        && json.getNumberType() != JsonParser.NumberType.BIG_INTEGER) {
      return json.getLongValue();
    }
    String description = token == JsonToken.VALUE_STRING ? "a string" : Json.describe(json);
    json.skipChildren();
    return description;
  }

  private static String text(JsonParser json, String field) {
    return Refusals.checkName(Json.string(json, field));
  }

  private static void expect(JsonParser json, JsonToken token, String what) {
    if (json.currentToken() != token) {
      throw Refusals.invalid("expected " + what + ", got " + Json.describe(json));
    }
  }
}
