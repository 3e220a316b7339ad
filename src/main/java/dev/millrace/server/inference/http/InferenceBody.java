package dev.millrace.server.inference.http;

import dev.millrace.server.http.Exchange;
import dev.millrace.server.http.Payload;
import dev.millrace.server.inference.InferenceRequest;
import dev.millrace.server.inference.InferenceService;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.RawFormat;
import dev.millrace.tensor.format.Refusals;
import java.io.IOException;
import java.io.InputStream;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;
import org.apache.commons.io.input.BoundedInputStream;

/**
 * The body of a request to infer, in one of three forms: JSON; JSON and then the bytes of inputs;
 * or nothing but the bytes of the one input. {@link #JSON_LENGTH} tells which.
 */
final class InferenceBody implements InferenceService.RequestReader {
  static final String JSON_LENGTH = "Inference-Header-Content-Length";
  static final String BINARY_SIZE = "binary_data_size";

  private static final Pattern LENGTH = Pattern.compile("\\d{1,18}");

  private final Exchange exchange;
  private final ProtocolObject json;
  private final Map<String, Boolean> binaryByOutput = new HashMap<>();
  private boolean binaryByDefault;

  InferenceBody(Exchange exchange) {
    this.exchange = exchange;
    this.json = new ProtocolObject(exchange.budget());
  }

  @Override
  public void readInto(InferenceRequest request) throws IOException {
    Payload body = exchange.body();
    String length = exchange.header(JSON_LENGTH);
    if (length == null) {
      readPlainJson(body);
      tell(request, body.stream());
    } else if (!LENGTH.matcher(length).matches()) {
      throw Refusals.unreadable(JSON_LENGTH + " must be the number of bytes of JSON");
    } else if (Long.parseLong(length) > 0) {
      readLeadingJson(body.stream(), Long.parseLong(length));
      tell(request, body.stream());
    } else {
      request.onlyInput(body.stream());
      binaryByDefault = true;
    }
    request.cancelWhen(exchange.watchForHangUp());
  }

  /** Whether an output goes as bytes after the JSON. */
  boolean wantsBytes(String output) {
    return binaryByOutput.getOrDefault(output, binaryByDefault);
  }

  private void readPlainJson(Payload body) {
    if (!body.isJsonDocument()) {
      throw Refusals.unreadable(
          "the body is not JSON; if it is the bytes of the one input, send the header %s: 0"
              .formatted(JSON_LENGTH));
    }
    exchange.readJson(
        body.stream(),
        parser -> {
          json.read(parser);
          // Before the parser meets the bytes, and calls them broken JSON.
          if (json.inputs.stream().anyMatch(input -> binarySize(input).orElse(0L) > 0)) {
            throw Refusals.unreadable(
                "an input has a %s, so the header %s must give the length of the JSON"
                    .formatted(BINARY_SIZE, JSON_LENGTH));
          }
        });
  }

  private void readLeadingJson(InputStream body, long length) throws IOException {
    try {
      exchange.readJson(
          BoundedInputStream.builder().setInputStream(body).setMaxCount(length).get(), json::read);
    } catch (MillraceException e) {
      throw e.fault() == Fault.UNREADABLE
          ? Refusals.at("the first %d bytes (%s)".formatted(length, JSON_LENGTH), e)
          : e;
    }
  }

  private void tell(InferenceRequest request, InputStream rest) throws IOException {
    request.id(json.id);
    request.parameters(json.parameters());
    binaryByDefault = json.parameters().flag("binary_data_output").orElse(false);
    for (ProtocolObject output : json.outputs) {
      request.output(output.name, output.parameters());
      output.parameters().flag("binary_data").ifPresent(it -> binaryByOutput.put(output.name, it));
    }
    for (ProtocolObject input : json.inputs) {
      request.input(input.name, input.datatype, input.shape, shape -> read(input, shape, rest));
    }
    if (rest.read() >= 0) {
      throw Refusals.invalid("the body goes on after the last input's " + BINARY_SIZE);
    }
  }

  private Literal read(ProtocolObject input, ArrayShape shape, InputStream rest)
      throws IOException {
    Optional<Long> size = binarySize(input);
    if (size.isEmpty() && input.data != null) {
      return input.data.toLiteral(shape);
    }
    if (input.data != null || !size.equals(Optional.of(shape.byteSize()))) {
      throw Refusals.invalid(
          "it needs either data, or a %s of %d".formatted(BINARY_SIZE, shape.byteSize()));
    }
    return RawFormat.readArray(rest, shape, exchange.budget());
  }

  private static Optional<Long> binarySize(ProtocolObject input) {
    return input.parameters().count(BINARY_SIZE);
  }
}
