package dev.millrace.client;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** A version of a model as it is being described. It ends in {@link #publish}. */
public final class NextVersion {
  private final Endpoint endpoint;
  private final Target program;
  private final String name;
  private final List<Body.Part> parts = new ArrayList<>();
  private boolean batching = true;

  NextVersion(Endpoint endpoint, Target program, String name) {
    this.endpoint = endpoint;
    this.program = program;
    this.name = name;
  }

  /** A safetensors or npz file, or one shard. Its keys name the parameters. */
  public NextVersion weights(Path file) {
    parts.add(new Body.Part("arguments", Body.file(file)));
    return this;
  }

  /** One weight, by its parameter's name or as {@code arg0}, {@code arg1}, ... */
  public NextVersion weight(String parameter, Argument value) {
    parts.add(Body.named(parameter, value));
    return this;
  }

  /** Who may call the model besides its owner: principals, or {@code *}. Left out, as it was. */
  public NextVersion callers(List<String> principals) {
    parts.add(new Body.Part("callers", Body.json(principals)));
    return this;
  }

  /** Runs each request by itself. */
  public NextVersion withoutBatching() {
    batching = false;
    return this;
  }

  /** Returns the version's number, once it is stored and serves. */
  public int publish() {
    ServiceRequest request =
        endpoint
            .request("POST", "/executables")
            .option("name", name)
            .option("batching", batching ? null : "false")
            .body(parts.isEmpty() ? null : Body.multipart(parts));
    return program.send(request, ServiceRequest::json).path("version").asInt();
  }
}
