package dev.millrace.server.inference;

import static com.fasterxml.jackson.annotation.JsonInclude.Include.NON_ABSENT;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import dev.millrace.server.http.Reply;
import dev.millrace.server.http.Streamed;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.format.JsonLiteralWriter;
import dev.millrace.tensor.format.LiteralFormat;
import dev.millrace.tensor.format.RawFormat;
import dev.millrace.tensor.format.SegmentOutput;
import java.io.IOException;
import java.io.OutputStream;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SequencedMap;
import org.jspecify.annotations.Nullable;

/**
 * The answer to a request to infer.
 *
 * @param outputs those to send, each with whether it goes as bytes after the JSON
 * @param arrays all the arrays of the result
 */
record InferenceReply(
    Model model,
    Optional<String> id,
    SequencedMap<Model.Tensor, Boolean> outputs,
    List<ArrayLiteral> arrays) {

  @JsonInclude(NON_ABSENT)
  private record Header(
      String model_name, String model_version, Optional<String> id, List<Output> outputs) {}

  @JsonInclude(NON_ABSENT)
  private record Output(
      @JsonUnwrapped Model.TensorMetadata tensor,
      @Nullable Map<String, Long> parameters,
      @Nullable Streamed data) {}

  void send(Reply reply) throws IOException {
    Header header =
        new Header(
            model.name(),
            model.version(),
            id,
            outputs.keySet().stream().map(this::output).toList());
    if (!outputs.containsValue(true)) {
      reply.json(header);
      return;
    }
    SegmentOutput counter = SegmentOutput.counter();
    Reply.JSON.writeValue(counter, header);
    OutputStream out =
        reply.header(InferenceRequest.HEADER_LENGTH, counter.count()).stream(
            LiteralFormat.RAW.mediaType());
    Reply.JSON.writeValue(out, header);
    for (Map.Entry<Model.Tensor, Boolean> output : outputs.entrySet()) {
      if (output.getValue()) {
        RawFormat.write(arrays.get(output.getKey().position()), out);
      }
    }
  }

  private Output output(Model.Tensor tensor) {
    ArrayLiteral array = arrays.get(tensor.position());
    return outputs.getOrDefault(tensor, false)
        ? new Output(tensor.metadata(), Map.of("binary_data_size", tensor.shape().byteSize()), null)
        : new Output(tensor.metadata(), null, json -> JsonLiteralWriter.writeFlat(array, json));
  }
}
