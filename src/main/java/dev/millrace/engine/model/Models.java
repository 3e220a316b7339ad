package dev.millrace.engine.model;

import dev.millrace.Internal;
import dev.millrace.engine.Executable;
import dev.millrace.engine.Limit;
import dev.millrace.engine.store.Digests;
import dev.millrace.engine.store.VersionRecord;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The models of an engine. To someone who may not call one it does not exist, and only its owner
 * changes it. A change is atomic, and is in the store before it returns.
 *
 * <pre>{@code
 * engine.models().publication("classifier", executable).weights(weights).publish();
 * try (ModelLease model = engine.models().lease("classifier")) {
 *   Literal scores = model.run(input);
 * }
 * }</pre>
 */
public final class Models {
  private static final Logger log = LoggerFactory.getLogger(Models.class);

  private final ModelServices services;
  private final ModelTable table;
  private final SavedVersions saved;
  private final CompletableFuture<Void> restored;
  private final List<ModelDirectory> directories = new CopyOnWriteArrayList<>();
  private final Set<ModelLease> unnamed = ConcurrentHashMap.newKeySet();

  /** For {@code Engine}. Starts to load the models in the store. */
  @Internal
  public Models(ModelServices services) {
    this.services = services;
    table = new ModelTable(services);
    saved = new SavedVersions(table, services);
    services.store().models().forEach(table::restore);
    List<Model> stored = table.all();
    restored =
        stored.isEmpty()
            ? CompletableFuture.completedFuture(null)
            : CompletableFuture.runAsync(() -> stored.forEach(this::preload), services.threads());
  }

  /** Whether a text can only be an executable's id, and so is no model's name. */
  public static boolean isExecutableId(String idOrName) {
    return Digests.isId(idOrName);
  }

  /** Starts to describe the next version of a name, or its first. */
  public Publication publication(String name, Executable executable) {
    return new Publication(name, executable, table, services);
  }

  /**
   * Loads a program and its weights for this caller alone, with no name and no store.
   *
   * @param weights safetensors or npz files, the {@code .index.json} of shards, or a folder of
   *     those
   */
  public ModelLease load(Path program, List<Path> weights) {
    Version version = new Version(1, new FileSource(program, weights, services), services);
    version.use();
    version.unlist();
    try {
      String name = VersionFiles.nameOf(program);
      ModelLease lease = new ModelLease(name, version, table.load(version), Caller.DEFAULT, true);
      unnamed.add(lease);
      return lease;
    } catch (RuntimeException | Error e) {
      version.release();
      throw e;
    }
  }

  /** Loads such files, and serves them to every principal as version 1 of a name. */
  public void serve(String name, Path program, List<Path> weights) {
    Model.checkName(name);
    Version version = new Version(1, new FileSource(program, weights, services), services);
    table.change(
        name,
        () -> {
          table.commit(Model.ofFiles(name, new TreeMap<>(Map.of(1, version)), new TreeMap<>()));
          return name;
        });
  }

  /**
   * Serves the models in a folder of {@code NAME/VERSION/} to every principal, and follows its
   * changes until the engine closes. Returns at once: see {@link #isReady}.
   */
  public void serveDirectory(Path directory) {
    if (!Files.isDirectory(directory) || !Files.isReadable(directory)) {
      throw new MillraceException(
          Fault.NOT_FOUND,
          "the model directory " + directory + " is not a folder that can be read");
    }
    ModelDirectory watched = new ModelDirectory(directory, table, services);
    directories.add(watched);
    services.threads().execute(watched);
  }

  /** The version that serves now. */
  public ModelLease lease(String name) {
    return lease(name, OptionalInt.empty(), Caller.DEFAULT);
  }

  /** A version by its number, or else the one that serves now. Waits until it is loaded. */
  public ModelLease lease(String name, OptionalInt version, Caller caller) {
    table.refresh(name);
    return table.lease(name, version, caller);
  }

  public ModelStatus status(String name, Caller caller) {
    table.refresh(name);
    return table.get(name, caller).statusFor(caller);
  }

  /** Those that the caller may call, by name. */
  public List<ModelStatus> list(Caller caller) {
    return table.all().stream()
        .filter(model -> model.access().mayCall(caller))
        .map(model -> model.statusFor(caller))
        .toList();
  }

  /** Everyone's models, for the operator's metrics and health. */
  public List<ModelStatus> listAll() {
    return table.all().stream()
        .map(model -> model.statusFor(model.access().owner().orElse(Caller.DEFAULT)))
        .toList();
  }

  /** What each version of a model has done, by number, for the operator. Empty if there is none. */
  public Map<Integer, Usage> usage(String name) {
    Map<Integer, Usage> usage = new TreeMap<>();
    table
        .find(name)
        .ifPresent(
            model ->
                model.versions().forEach((number, version) -> usage.put(number, version.usage())));
    return usage;
  }

  /**
   * Tells the name of each model that there is, and from then on of each that comes, changes or
   * goes, on the thread that changed it.
   */
  public void observe(Consumer<String> observer) {
    table.observe(observer);
    table.all().forEach(model -> observer.accept(model.name()));
  }

  /** Rolls back or forward, changes who may call, or both at once. */
  public ModelStatus update(
      String name, OptionalInt serving, Optional<List<String>> callers, Caller caller) {
    return table.originate(
        name,
        () -> {
          Model model = owned(name, caller);
          int number = model.version(serving).number();
          Model next = model.changedBy(caller, callers, number, model.versions());
          table.commit(next);
          return next.statusFor(caller);
        });
  }

  /** Deletes a model with all its versions. Requests and jobs that hold one go on. */
  public void delete(String name, Caller caller) {
    table.originate(
        name,
        () -> {
          table.delete(owned(name, caller));
          return name;
        });
  }

  /** Deletes a version that does not serve. */
  public void deleteVersion(String name, int version, Caller caller) {
    table.originate(
        name,
        () -> {
          Model model = owned(name, caller);
          if (model.version(OptionalInt.of(version)).number() == model.serving()) {
            throw new MillraceException(
                Fault.WRONG_STATE,
                "version %d of '%s' is serving: serve another first, or delete the model"
                    .formatted(version, name));
          }
          SortedMap<Integer, Version> others = new TreeMap<>(model.versions());
          others.remove(version);
          table.commit(model.changedBy(caller, Optional.empty(), model.serving(), others));
          return name;
        });
  }

  /** Whether each model that was there at the start has been loaded, or has failed to. */
  public boolean isReady() {
    return restored.isDone()
        && directories.stream().allMatch(ModelDirectory::isLoaded)
        && table.coordinator().isReady();
  }

  /** For keeping several engines alike. It knows no callers. */
  @Internal
  public ModelTransfer transfer() {
    return new ModelTransfer(table, services.store());
  }

  /** For {@code Engine}: the weights that a job of an earlier process was sharing. */
  @Internal
  public ModelServices.HeldWeights holdWeights(VersionRecord version) {
    return saved.hold(version);
  }

  /** For {@code Engine}: frees the old versions that nobody has called for a while. */
  @Internal
  public void expire() {
    unnamed.removeIf(ModelLease::isClosed);
    saved.expire();
    table.unloadIdle(Duration.ofMillis(services.limits().get(Limit.OLD_VERSION_TIME)));
  }

  /** For {@code Engine}: frees every version that no lease holds. The store keeps them. */
  @Internal
  public void unloadAll() {
    table.close();
    unnamed.forEach(ModelLease::close);
  }

  private Model owned(String name, Caller caller) {
    Model model = table.get(name, caller);
    model.checkChangeBy(caller);
    return model;
  }

  private void preload(Model model) {
    Caller owner = model.access().owner().orElse(Caller.DEFAULT);
    try (ModelLease lease = table.lease(model.name(), OptionalInt.empty(), owner)) {
      log.info("Serving {}", lease);
    } catch (RuntimeException e) {
      if (table.find(model.name()).isPresent()) {
        log.error("The model {} is not served: {}", model.name(), e.getMessage());
      }
    }
  }
}
