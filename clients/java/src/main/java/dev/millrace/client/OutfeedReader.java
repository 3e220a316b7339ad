package dev.millrace.client;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.io.InputStream;
import java.net.http.HttpResponse;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.Spliterators;
import java.util.function.Consumer;

/**
 * Polls a job's outfeed by index, so a poll that is repeated gets the same values. A poll also
 * acknowledges what lies before it, so none is sent until the values before it have been taken.
 */
final class OutfeedReader extends Spliterators.AbstractSpliterator<OutfeedValue> {
  /** Below this size, a page of base64 is quicker than a request for each value. */
  private static final long SMALL_BYTES = 16 << 10;

  private static final int PAGE_VALUES = 256;

  private final Endpoint endpoint;
  private final RemoteJob job;
  private final Queue<OutfeedValue> page = new ArrayDeque<>();
  private long next;
  private long largestBytes = -1;
  private boolean done;

  OutfeedReader(Endpoint endpoint, RemoteJob job, long from) {
    super(Long.MAX_VALUE, ORDERED | NONNULL);
    this.endpoint = endpoint;
    this.job = job;
    this.next = from;
  }

  @Override
  public boolean tryAdvance(Consumer<? super OutfeedValue> action) {
    while (page.isEmpty() && !done) {
      poll();
    }
    if (page.isEmpty()) {
      job.checkHasNotFailed();
      return false;
    }
    action.accept(page.remove());
    return true;
  }

  private void poll() {
    ServiceRequest request =
        endpoint
            .request("GET", "/jobs/%s/outfeed", job.id())
            .option("from", next)
            .option("wait", endpoint.longPoll())
            .repeatableAcrossRestart();
    boolean small = largestBytes >= 0 && largestBytes < SMALL_BYTES;
    done =
        small
            ? takePage(request.option("output", "base64").option("limit", PAGE_VALUES).json())
            : request.send(Wire.LITERAL, this::takeOne);
  }

  private boolean takePage(JsonNode reply) {
    OutfeedValue.allIn(reply).forEach(this::add);
    return reply.path("done").asBoolean();
  }

  private boolean takeOne(HttpResponse<InputStream> reply) throws IOException {
    if (reply.statusCode() == 200) {
      add(
          new OutfeedValue(
              Long.parseLong(header(reply, "Index")),
              Integer.parseInt(header(reply, "Replica")),
              Long.parseLong(header(reply, "Step")),
              Wire.readTensors(reply.body())));
    }
    return Boolean.parseBoolean(header(reply, "Done"));
  }

  private void add(OutfeedValue value) {
    page.add(value);
    next = value.index() + 1;
    long bytes = value.tensors().stream().mapToLong(tensor -> tensor.bytes().length).sum();
    largestBytes = Math.max(largestBytes, bytes);
  }

  private static String header(HttpResponse<?> reply, String name) {
    return reply.headers().firstValue("Millrace-" + name).orElseThrow();
  }
}
