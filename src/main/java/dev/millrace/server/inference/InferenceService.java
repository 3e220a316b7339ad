package dev.millrace.server.inference;

import dev.millrace.engine.Engine;
import dev.millrace.engine.model.Caller;
import dev.millrace.engine.model.ModelCall;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.engine.model.ModelStatus;
import dev.millrace.engine.model.Models;
import dev.millrace.engine.model.VersionStatus;
import dev.millrace.server.inference.Descriptions.IndexEntry;
import dev.millrace.server.inference.Descriptions.ModelConfig;
import dev.millrace.server.inference.Descriptions.ModelMetadata;
import dev.millrace.server.inference.Descriptions.ModelStatistics;
import dev.millrace.server.inference.Descriptions.Readiness;
import dev.millrace.server.inference.Descriptions.ServerMetadata;
import dev.millrace.server.inference.Descriptions.StatisticsEntry;
import dev.millrace.server.inference.Descriptions.TensorConfig;
import dev.millrace.server.inference.Descriptions.TensorMetadata;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.ReadBudget;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.OptionalInt;
import java.util.SortedMap;
import java.util.TreeMap;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.availability.ApplicationAvailability;
import org.springframework.boot.availability.ReadinessState;
import org.springframework.boot.health.actuate.endpoint.HealthEndpoint;
import org.springframework.boot.health.contributor.Status;
import org.springframework.stereotype.Component;

/** Every operation of the protocol. */
@Component
public final class InferenceService {
  private static final String PLATFORM = "xla_hlo";
  private static final List<String> EXTENSIONS =
      List.of(
          "binary_tensor_data",
          "classification",
          "model_configuration",
          "model_repository",
          "statistics");

  /** How a transport tells a request. */
  public interface RequestReader {
    void readInto(InferenceRequest request) throws IOException;
  }

  private final Models models;
  private final ApplicationAvailability availability;
  private final ObjectProvider<HealthEndpoint> health;

  InferenceService(
      Engine engine, ApplicationAvailability availability, ObjectProvider<HealthEndpoint> health) {
    this.models = engine.models();
    this.availability = availability;
    this.health = health;
  }

  public ServerMetadata serverMetadata() {
    String version = getClass().getPackage().getImplementationVersion();
    return new ServerMetadata(
        "millrace", Objects.requireNonNullElse(version, "unknown"), EXTENSIONS);
  }

  public boolean isLive() {
    return passes("liveness");
  }

  public boolean isReady() {
    return isAccepting() && passes("readiness");
  }

  /** Refuses, with the reason, unless a call would be answered. It loads nothing. */
  public void checkReady(ModelReference model) {
    ModelStatus status = models.status(model.name(), model.caller());
    SortedMap<Integer, IndexEntry> versions = entries(status);
    // Where no version serves, the newest says why.
    int serving = status.serving().orElse(versions.isEmpty() ? 0 : versions.lastKey());
    IndexEntry entry = versions.get(model.number().orElse(serving));
    if (entry == null) {
      throw model.notFound();
    }
    if (entry.state() != Readiness.READY) {
      throw new MillraceException(
          Fault.UNAVAILABLE,
          "version %s of '%s' is not ready: %s"
              .formatted(
                  entry.version(),
                  entry.name(),
                  entry.reason().isEmpty() ? "it is loading" : entry.reason()));
    }
    if (!isAccepting()) {
      throw new MillraceException(Fault.UNAVAILABLE, "Millrace is starting or shutting down");
    }
  }

  public ModelMetadata metadata(ModelReference model) {
    ModelTensors tensors = tensors(model);
    return new ModelMetadata(
        model.name(),
        PLATFORM,
        versions(model).stream().map(it -> String.valueOf(it.number())).toList(),
        tensors.inputs().stream().map(TensorMetadata::new).toList(),
        tensors.outputs().stream().map(TensorMetadata::new).toList());
  }

  /** No dimension is left out of a shape, which is what a {@code max_batch_size} of 0 says. */
  public ModelConfig config(ModelReference model) {
    ModelTensors tensors = tensors(model);
    return new ModelConfig(
        model.name(),
        PLATFORM,
        0,
        tensors.inputs().stream().map(TensorConfig::new).toList(),
        tensors.outputs().stream().map(TensorConfig::new).toList());
  }

  /** Of all the caller's models if no name is given, and of all versions if no version is. */
  public ModelStatistics statistics(ModelReference model) {
    if (!model.name().isEmpty()) {
      return new ModelStatistics(
          versions(model).stream().map(it -> StatisticsEntry.of(model.name(), it)).toList());
    }
    return new ModelStatistics(
        models.list(model.caller()).stream()
            .flatMap(
                each -> each.versions().stream().map(it -> StatisticsEntry.of(each.name(), it)))
            .toList());
  }

  /** The versions of the models that a caller may call. */
  public List<IndexEntry> index(Caller caller, boolean onlyReady) {
    return models.list(caller).stream()
        .flatMap(model -> entries(model).values().stream())
        .filter(entry -> !onlyReady || entry.state() == Readiness.READY)
        .toList();
  }

  /** Models load by themselves, so this only waits until one has. */
  public void load(ModelReference model, boolean hasParameters) {
    if (hasParameters) {
      throw new MillraceException(
          Fault.UNSUPPORTED,
          "a load takes no config and no files: publish a version with POST /executables");
    }
    lease(model).close();
  }

  /** A model serves for as long as it exists. */
  public void unload(ModelReference model) {
    String name = models.status(model.name(), model.caller()).name();
    throw new MillraceException(
        Fault.UNSUPPORTED,
        "a model is not unloaded, only deleted: DELETE /models/%s, or remove its folder"
            .formatted(name));
  }

  /** Runs on one version, from the first byte that is read until there is a result. */
  public InferenceResponse infer(ModelReference model, ReadBudget budget, RequestReader reader)
      throws IOException {
    try (ModelLease lease = lease(model)) {
      InferenceRequest request;
      ModelCall call;
      try {
        request = new InferenceRequest(lease, budget);
        reader.readInto(request);
        call = request.toCall();
      } catch (IOException | RuntimeException e) {
        lease.usage().refused();
        throw e;
      }
      return request.answer(call.run().literal());
    }
  }

  private boolean isAccepting() {
    return availability.getReadinessState() == ReadinessState.ACCEPTING_TRAFFIC;
  }

  /** The same probe as Kubernetes asks, unless the operator has turned it off. */
  private boolean passes(String probe) {
    return health.stream()
        .map(endpoint -> endpoint.healthForPath(probe))
        .allMatch(group -> group == null || group.getStatus().equals(Status.UP));
  }

  private ModelLease lease(ModelReference model) {
    return models.lease(model.name(), model.number(), model.caller());
  }

  private ModelTensors tensors(ModelReference model) {
    try (ModelLease lease = lease(model)) {
      return new ModelTensors(lease);
    }
  }

  /** The one that is named, or else all. */
  private List<VersionStatus> versions(ModelReference model) {
    ModelStatus status = models.status(model.name(), model.caller());
    OptionalInt number = model.number();
    return number.isEmpty()
        ? status.versions()
        : List.of(status.version(number.getAsInt()).orElseThrow(model::notFound));
  }

  private static SortedMap<Integer, IndexEntry> entries(ModelStatus model) {
    SortedMap<Integer, IndexEntry> entries = new TreeMap<>();
    model
        .rejected()
        .forEach(
            (number, why) ->
                entries.put(
                    number,
                    new IndexEntry(model.name(), number.toString(), Readiness.UNAVAILABLE, why)));
    model.versions().forEach(it -> entries.put(it.number(), new IndexEntry(model.name(), it)));
    return entries;
  }
}
