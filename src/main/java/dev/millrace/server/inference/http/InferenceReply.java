package dev.millrace.server.inference.http;

import static com.fasterxml.jackson.annotation.JsonInclude.Include.NON_EMPTY;
import static com.fasterxml.jackson.annotation.JsonInclude.Include.NON_NULL;

import com.fasterxml.jackson.annotation.JsonInclude;
import dev.millrace.server.http.Reply;
import dev.millrace.server.http.Streamed;
import dev.millrace.server.inference.InferenceResponse;
import dev.millrace.server.inference.OutputTensor;
import dev.millrace.tensor.format.LiteralFormat;
import dev.millrace.tensor.format.RawFormat;
import dev.millrace.tensor.format.SegmentOutput;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;

/**
 * An answer as JSON, and after it the outputs that are wanted as bytes.
 *
 * @param binary tells those by their names
 */
record InferenceReply(InferenceResponse response, Predicate<String> binary) {
  private record ResponseJson(
      String model_name,
      String model_version,
      @JsonInclude(NON_EMPTY) String id,
      List<OutputJson> outputs) {}

  @JsonInclude(NON_NULL)
  private record OutputJson(
      String name,
      String datatype,
      List<Long> shape,
      @Nullable Map<String, Long> parameters,
      @Nullable Streamed data) {
    OutputJson(OutputTensor it, @Nullable Map<String, Long> parameters, @Nullable Streamed data) {
      this(it.name(), it.datatype(), it.shape(), parameters, data);
    }
  }

  void send(Reply reply) throws IOException {
    List<OutputJson> outputs = new ArrayList<>();
    List<MemorySegment> blocks = new ArrayList<>();
    for (OutputTensor output : response.outputs()) {
      if (binary.test(output.name())) {
        blocks.add(output.bytes());
        long size = blocks.getLast().byteSize();
        outputs.add(new OutputJson(output, Map.of(InferenceBody.BINARY_SIZE, size), null));
      } else {
        outputs.add(new OutputJson(output, null, output::writeData));
      }
    }
    ResponseJson json =
        new ResponseJson(response.model(), response.version(), response.id(), outputs);
    if (blocks.isEmpty()) {
      reply.json(json);
      return;
    }
    SegmentOutput counter = SegmentOutput.counter();
    Reply.JSON.writeValue(counter, json);
    long binaryBytes = blocks.stream().mapToLong(MemorySegment::byteSize).sum();
    reply
        .header(InferenceBody.JSON_LENGTH, counter.count())
        .header(HttpHeaders.CONTENT_LENGTH, counter.count() + binaryBytes);
    OutputStream out = reply.stream(LiteralFormat.RAW.mediaType());
    Reply.JSON.writeValue(out, json);
    for (MemorySegment block : blocks) {
      RawFormat.write(block, out);
    }
  }
}
