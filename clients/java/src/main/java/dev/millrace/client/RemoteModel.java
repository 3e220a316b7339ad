package dev.millrace.client;

import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** A name that the service serves. Its owner alone may change it. */
public final class RemoteModel {
  private final Endpoint endpoint;
  private final String name;

  RemoteModel(Endpoint endpoint, String name) {
    this.endpoint = endpoint;
    this.name = name;
  }

  /** Runs the serving version on the arguments that are not its weights. */
  public List<Tensor> run(Argument... inputs) {
    return call(inputs).run();
  }

  /** Starts to describe a run that has options, such as {@code version}. */
  public Call call(Argument... inputs) {
    return new Call(endpoint, this::send, inputs);
  }

  /** Promotes the serving version, with its weights, to be the next one of another model. */
  public NextVersion publishAs(String model) {
    return new NextVersion(endpoint, this::send, model);
  }

  public ModelInfo info() {
    return Wire.convert(endpoint.request("GET", "/models/%s", name).json(), ModelInfo.class);
  }

  /** Rolls back or forward. */
  public ModelInfo serve(int version) {
    return change(Map.of("serving", version));
  }

  /** Says who may call it besides its owner: principals, or {@code *}. */
  public ModelInfo allow(List<String> callers) {
    return change(Map.of("callers", callers));
  }

  /** Deletes a version that does not serve. */
  public void deleteVersion(int version) {
    endpoint.request("DELETE", "/models/%s/versions/%s", name, version).json();
  }

  public void delete() {
    endpoint.request("DELETE", "/models/%s", name).json();
  }

  private ModelInfo change(Map<String, ?> fields) {
    ServiceRequest request = endpoint.request("PATCH", "/models/%s", name).body(Body.json(fields));
    return Wire.convert(request.json(), ModelInfo.class);
  }

  private <T> T send(ServiceRequest request, Function<ServiceRequest, T> sender) {
    return sender.apply(request.option("executable", name));
  }
}
