package dev.millrace.client;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.stream.StreamSupport;

/**
 * What a replica of a job has sent out.
 *
 * @param index its place among those of all replicas; to resume, read from the next one
 * @param step its place among those of its replica
 */
public record OutfeedValue(long index, int replica, long step, List<Tensor> tensors) {
  /** Of a page that was asked for with {@code output=base64}. */
  static List<OutfeedValue> allIn(JsonNode page) {
    return StreamSupport.stream(page.path("values").spliterator(), false)
        .map(
            entry ->
                new OutfeedValue(
                    entry.path("index").asLong(),
                    entry.path("replica").asInt(),
                    entry.path("step").asLong(),
                    Wire.tensors(entry.path("value"))))
        .toList();
  }
}
