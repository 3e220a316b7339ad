package dev.millrace.client;

import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** A compiled program. If the service has dropped it, it is compiled again. */
public final class RemoteExecutable {
  /**
   * What the service says of a program. Shapes are as HLO writes them.
   *
   * @param peakMemoryBytes for one replica, arguments and results included
   */
  public record Description(
      String id,
      List<String> parameters,
      List<String> parameterNames,
      String result,
      List<String> infeeds,
      List<String> outfeeds,
      long peakMemoryBytes) {}

  private final Endpoint endpoint;
  private final Body program;
  private final Map<String, ?> options;
  private volatile Description description;

  RemoteExecutable(Endpoint endpoint, Body program, Map<String, ?> options) {
    this.endpoint = endpoint;
    this.program = program;
    this.options = Map.copyOf(options);
    description = compile();
  }

  public Description description() {
    return description;
  }

  /** Runs it, and gives the arrays of its result in order. */
  public List<Tensor> run(Argument... arguments) {
    return call(arguments).run();
  }

  /** Starts to describe a run that has options, keeps its results on the device, or is a job. */
  public Call call(Argument... arguments) {
    return new Call(endpoint, this::send, arguments);
  }

  /** Starts to describe the next version of a model, or its first. */
  public NextVersion publishAs(String model) {
    return new NextVersion(endpoint, this::send, model);
  }

  private <T> T send(ServiceRequest request, Function<ServiceRequest, T> sender) {
    try {
      return sender.apply(request.option("executable", description.id()));
    } catch (ServiceException e) {
      if (e.status() != 404) {
        throw e;
      }
    }
    description = compile();
    return sender.apply(request.option("executable", description.id()));
  }

  private Description compile() {
    ServiceRequest request =
        endpoint
            .request("POST", "/executables")
            .option("platform", endpoint.platform())
            .options(options)
            .body(program)
            .repeatable();
    return Wire.convert(request.json(), Description.class);
  }
}
