package dev.millrace.client;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/** A program that is fed and read while it runs. One thread may feed while another reads. */
public final class RemoteJob implements AutoCloseable {
  /** Where a job stands. */
  public enum State {
    QUEUED,
    RUNNING,
    SUCCEEDED,
    FAILED,
    CANCELLED;

    public boolean hasEnded() {
      return this != QUEUED && this != RUNNING;
    }
  }

  /** A loop's state after exactly {@code step} steps. */
  public record Snapshot(long step, List<Tensor> tensors) {}

  private final Endpoint endpoint;
  private final String id;
  private final List<ReplicaFeed> feeds;

  RemoteJob(Endpoint endpoint, JsonNode job, boolean isNew) {
    this.endpoint = endpoint;
    id = job.path("id").asText();
    feeds =
        IntStream.range(0, job.path("replicas").size())
            .mapToObj(replica -> new ReplicaFeed(endpoint, job.path("id").asText(), replica, isNew))
            .toList();
  }

  public String id() {
    return id;
  }

  public int replicas() {
    return feeds.size();
  }

  public State state() {
    return stateOf(status().json());
  }

  /** Feeds a job of one replica, as {@link #feed(int, Argument)} does. */
  public void feed(Argument value) {
    if (feeds.size() > 1) {
      throw new IllegalStateException("the job has " + feeds.size() + " replicas: name one");
    }
    feed(0, value);
  }

  /**
   * Gives a replica its next value, and waits for as long as its queue is full. If this throws
   * because the service did not answer, feed the same value again: it arrives once.
   */
  public void feed(int replica, Argument value) {
    try {
      feedOf(replica).feed(value);
    } catch (ServiceException e) {
      // Why the job ended says more than that it has.
      if (e.status() == 409) {
        checkHasNotFailed();
      }
      throw e;
    }
  }

  /** How many values a replica has been fed, also by an earlier process. */
  public long fed(int replica) {
    return feedOf(replica).nextStep();
  }

  /** Says that no more values will come. */
  public void closeInfeed() {
    endpoint.request("DELETE", "/jobs/%s/infeed", id).repeatableAcrossRestart().json();
  }

  /** The outfeed from its start. */
  public Stream<OutfeedValue> outfeed() {
    return outfeed(0);
  }

  /**
   * The outfeed from an index on, until the job ends; after the last value it throws if the job
   * failed. It goes on across lost connections. The service forgets a value only after the stream
   * has been asked for a later one, so another stream can resume where this one was left.
   */
  public Stream<OutfeedValue> outfeed(long from) {
    return StreamSupport.stream(new OutfeedReader(endpoint, this, from), false);
  }

  /**
   * Waits for the end, and gives the arrays of the result, replica after replica. Outfeed that
   * nobody reads can hold a job up.
   */
  public List<Tensor> result() {
    JsonNode status;
    do {
      status = status().option("wait", endpoint.longPoll()).json();
    } while (!stateOf(status).hasEnded());
    if (status.hasNonNull("problem")) {
      throw ServiceException.of(status.path("problem"));
    }
    return endpoint.request("GET", "/jobs/%s", id).repeatableAcrossRestart().tensors();
  }

  /** The oldest outfeed that the service still holds. No reader can tell. */
  public List<OutfeedValue> peek(int limit) {
    ServiceRequest request =
        endpoint
            .request("GET", "/jobs/%s/outfeed", id)
            .option("peek", true)
            .option("limit", limit)
            .option("output", "base64");
    return OutfeedValue.allIn(request.repeatableAcrossRestart().json());
  }

  /** The state of a replica's loop, while it runs or after any end. */
  public Snapshot snapshot(int replica) {
    return endpoint
        .request("GET", "/jobs/%s/state", id)
        .option("replica", replica)
        .repeatableAcrossRestart()
        .send(
            Wire.LITERAL,
            reply ->
                new Snapshot(
                    reply.headers().firstValueAsLong("Millrace-Step").orElseThrow(),
                    Wire.readTensors(reply.body())));
  }

  /** Stops the job if it is live. Its outfeed and its state stay readable. */
  public void cancel() {
    endpoint.request("POST", "/jobs/%s/cancel", id).repeatableAcrossRestart().json();
  }

  /** Stops the job and forgets it. */
  @Override
  public void close() {
    try {
      // The first cancels a live job, and only the second forgets it.
      if (!delete().isMissingNode()) {
        delete();
      }
    } catch (ServiceException e) {
      if (e.status() != 404) {
        throw e;
      }
    }
  }

  void checkHasNotFailed() {
    JsonNode status = status().json();
    if (stateOf(status) == State.FAILED) {
      throw ServiceException.of(status.path("problem"));
    }
  }

  private ReplicaFeed feedOf(int replica) {
    if (replica < 0 || replica >= feeds.size()) {
      checkHasNotFailed();
      throw new IllegalArgumentException(
          "the job has replicas 0 to %d, not %d".formatted(feeds.size() - 1, replica));
    }
    return feeds.get(replica);
  }

  private JsonNode delete() {
    return endpoint.request("DELETE", "/jobs/%s", id).json();
  }

  private ServiceRequest status() {
    return endpoint
        .request("GET", "/jobs/%s", id)
        .option("output", "summary")
        .repeatableAcrossRestart();
  }

  private static State stateOf(JsonNode job) {
    return State.valueOf(job.path("state").asText());
  }
}
