package dev.millrace.client;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.io.InputStream;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A run as it is being described. It is never sent twice after a lost connection. */
public final class Call {
  private final Endpoint endpoint;
  private final Target target;
  private final List<Body.Part> parts = new ArrayList<>();
  private final Map<String, Object> options = new LinkedHashMap<>();

  Call(Endpoint endpoint, Target target, Argument... arguments) {
    this.endpoint = endpoint;
    this.target = target;
    for (Argument argument : arguments) {
      parts.add(new Body.Part("arguments", Body.next(argument)));
    }
  }

  /** An argument by its parameter's name. Those without one take the other parameters in order. */
  public Call argument(String name, Argument value) {
    parts.add(Body.named(name, value));
    return this;
  }

  /** Stops the run on the service after this long. */
  public Call timeout(Duration limit) {
    return option("timeout", limit);
  }

  /** For {@link #submit}: the job survives a crash of the service. */
  public Call durable() {
    return option("durable", true);
  }

  /** Any option of {@code POST /executions}, such as {@code replicas} or {@code version}. */
  public Call option(String name, Object value) {
    options.put(name, value);
    return this;
  }

  /** Gives the arrays of the result in order, replica after replica. */
  public List<Tensor> run() {
    return target.send(request(), request -> request.send(Wire.LITERAL, this::readResult));
  }

  /** Leaves the results on the device. */
  public List<RemoteBuffer> runToBuffers() {
    JsonNode reply = target.send(request().option("output", "buffers"), ServiceRequest::json);
    if (reply.has("id")) {
      throw isAJob(reply);
    }
    return reply.path("results").findValuesAsText("buffer").stream()
        .map(id -> new RemoteBuffer(endpoint, id))
        .toList();
  }

  /** Starts a job, which is how a program with infeed or outfeed runs. */
  public RemoteJob submit() {
    ServiceRequest request = request().option("async", true);
    return new RemoteJob(endpoint, target.send(request, ServiceRequest::json), true);
  }

  private ServiceRequest request() {
    return endpoint
        .request("POST", "/executions")
        .options(options)
        .body(parts.isEmpty() ? null : Body.multipart(parts));
  }

  private List<Tensor> readResult(HttpResponse<InputStream> reply) throws IOException {
    if (reply.statusCode() == 202) {
      throw isAJob(Wire.readJson(reply.body()));
    }
    return Wire.readTensors(reply.body());
  }

  private IllegalStateException isAJob(JsonNode job) {
    new RemoteJob(endpoint, job, true).close();
    return new IllegalStateException("a program with infeed or outfeed runs as a job: submit() it");
  }
}
