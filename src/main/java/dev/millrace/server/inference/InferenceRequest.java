package dev.millrace.server.inference;

import dev.millrace.engine.Value;
import dev.millrace.server.http.Exchange;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.Json;
import dev.millrace.tensor.format.JsonLiteralReader;
import dev.millrace.tensor.format.ParameterNames;
import dev.millrace.tensor.format.RawFormat;
import dev.millrace.tensor.format.Refusals;
import dev.millrace.tensor.format.UncheckedValue;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;

/**
 * A request to infer: JSON, and after it the bytes of each input that has no data in the JSON. The
 * protocol lets clients add fields and parameters, so unknown ones are passed over.
 */
final class InferenceRequest {
  static final String HEADER_LENGTH = "Inference-Header-Content-Length";

  /** The fields of an input, of an output, or of the request itself. */
  private static final class Fields {
    String name = "";
    String datatype = "";
    List<Long> dimensions = List.of();
    @Nullable UncheckedValue data;
    @Nullable Long binaryBytes;
    @Nullable Boolean binary;
  }

  private final Exchange exchange;
  private final Model model;
  private final Fields own = new Fields();
  private final List<Fields> inputs = new ArrayList<>();
  private final List<Fields> outputs = new ArrayList<>();
  private final SortedMap<Integer, Value> arguments;

  InferenceRequest(Exchange exchange, Model model) throws IOException {
    this.exchange = exchange;
    this.model = model;
    this.arguments = new TreeMap<>();
    InputStream body = exchange.body().stream();
    String length = exchange.header(HEADER_LENGTH);
    exchange.readJson(
        length == null ? body : new Prefix(body, parseLength(length)),
        json -> readObject(json, field -> readOwnField(field, json)));
    takeInputs(body);
    if (body.read() >= 0) {
      throw Refusals.invalid("the body goes on after the last input's binary_data_size");
    }
  }

  Optional<String> id() {
    return Optional.of(own.name).filter(id -> !id.isEmpty());
  }

  List<Value> arguments() {
    return List.copyOf(arguments.values());
  }

  /** The outputs to send, each with whether it is wanted as bytes. */
  SequencedMap<Model.Tensor, Boolean> outputs() {
    boolean binary = Objects.requireNonNullElse(own.binary, false);
    List<Model.Tensor> all = model.outputs();
    SequencedMap<Model.Tensor, Boolean> wanted = new LinkedHashMap<>();
    for (Fields output : outputs) {
      Model.Tensor tensor =
          all.stream()
              .filter(it -> it.name().equals(output.name))
              .findFirst()
              .orElseThrow(
                  () ->
                      Refusals.invalid(
                          "there is no output %s; the model has %s"
                              .formatted(Refusals.quote(output.name), names(all))));
      wanted.put(tensor, Objects.requireNonNullElse(output.binary, binary));
    }
    if (outputs.isEmpty()) {
      all.forEach(tensor -> wanted.put(tensor, binary));
    }
    return wanted;
  }

  private void takeInputs(InputStream body) throws IOException {
    ParameterNames names = new ParameterNames(model.executable().signature());
    Map<Integer, Model.Tensor> open = new TreeMap<>();
    model.inputs().forEach(tensor -> open.put(tensor.position(), tensor));
    for (Fields input : inputs) {
      try {
        Model.Tensor tensor = open.remove(names.position(input.name));
        if (tensor == null) {
          throw Refusals.invalid("it is given twice, or is bound to the model's name");
        }
        arguments.put(tensor.position(), Value.of(readInput(input, tensor.shape(), body)));
      } catch (MillraceException e) {
        throw Refusals.at("input " + Refusals.quote(input.name), e);
      }
    }
    if (!open.isEmpty()) {
      throw Refusals.invalid("the inputs " + names(open.values()) + " are missing");
    }
  }

  private Literal readInput(Fields input, ArrayShape expected, InputStream body)
      throws IOException {
    // Many clients cannot express a scalar, and send one element in its place.
    boolean scalar = expected.rank() == 0 && input.dimensions.equals(List.of(1L));
    UncheckedValue.checkShape(
        Refusals.checkedShape(
            Datatypes.parse(input.datatype), scalar ? List.of() : input.dimensions),
        expected);
    if (input.binaryBytes == null && input.data != null) {
      return input.data.toLiteral(expected);
    }
    if (input.data != null || !Objects.equals(input.binaryBytes, expected.byteSize())) {
      throw Refusals.invalid(
          "it needs either data, or a binary_data_size of " + expected.byteSize());
    }
    return RawFormat.readArray(body, expected, exchange.budget());
  }

  private void readOwnField(String field, JsonParser json) {
    switch (field) {
      case "id" -> own.name = Refusals.checkName(Json.string(json, field));
      case "parameters" -> readObject(json, name -> readParameter(name, json, own));
      case "inputs" -> readTensors(json, inputs);
      case "outputs" -> readTensors(json, outputs);
      default -> json.skipChildren();
    }
  }

  private void readTensors(JsonParser json, List<Fields> tensors) {
    expect(json, JsonToken.START_ARRAY, "an array of tensors");
    while (json.nextToken() != JsonToken.END_ARRAY) {
      exchange.budget().chargeValue();
      Fields tensor = new Fields();
      readObject(json, field -> readTensorField(field, json, tensor));
      tensors.add(tensor);
    }
  }

  private void readTensorField(String field, JsonParser json, Fields tensor) {
    switch (field) {
      case "name" -> tensor.name = Refusals.checkName(Json.string(json, field));
      case "datatype" -> tensor.datatype = Refusals.checkName(Json.string(json, field));
      case "shape" -> tensor.dimensions = Json.dimensions(json, field);
      case "data" -> tensor.data = new JsonLiteralReader(json, exchange.budget()).read();
      case "parameters" -> readObject(json, name -> readParameter(name, json, tensor));
      default -> json.skipChildren();
    }
  }

  private static void readParameter(String name, JsonParser json, Fields fields) {
    switch (name) {
      case "binary_data", "binary_data_output" -> fields.binary = json.getBooleanValue();
      case "binary_data_size" -> fields.binaryBytes = json.getLongValue();
      case "classification", "shared_memory_region" ->
          throw Refusals.invalid(
              "the parameter " + name + " belongs to an extension that is not served");
      default -> json.skipChildren();
    }
  }

  /** Gives {@code reader} the name of each field that is not null, at the start of its value. */
  private void readObject(JsonParser json, Consumer<String> reader) {
    expect(json, JsonToken.START_OBJECT, "an object");
    for (String field; (field = json.nextName()) != null; ) {
      exchange.budget().chargeValue();
      if (json.nextToken() != JsonToken.VALUE_NULL) {
        reader.accept(field);
      }
    }
  }

  private static void expect(JsonParser json, JsonToken token, String what) {
    if (json.currentToken() != token) {
      throw Refusals.invalid("expected " + what + ", got " + Json.describe(json));
    }
  }

  private static List<String> names(Collection<Model.Tensor> tensors) {
    return tensors.stream().map(Model.Tensor::name).toList();
  }

  private static long parseLength(String text) {
    if (!text.matches("\\d{1,18}")) {
      throw Refusals.unreadable(HEADER_LENGTH + " must be the number of bytes of JSON");
    }
    return Long.parseLong(text);
  }

  /** The first bytes of a stream. */
  private static final class Prefix extends InputStream {
    private final InputStream source;
    private long left;

    Prefix(InputStream source, long length) {
      this.source = source;
      this.left = length;
    }

    @Override
    public int read() throws IOException {
      byte[] one = new byte[1];
      return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
    }

    @Override
    public int read(byte[] bytes, int offset, int length) throws IOException {
      int count = left == 0 ? -1 : source.read(bytes, offset, (int) Math.min(length, left));
      left -= Math.max(count, 0);
      return count;
    }
  }
}
