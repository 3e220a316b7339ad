package dev.millrace.engine.model;

import dev.millrace.device.MemoryFullException;
import dev.millrace.engine.Limit;
import dev.millrace.engine.store.ModelRecord;
import dev.millrace.engine.store.VersionRecord;
import dev.millrace.runtime.waiting.Deadline;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The current {@link Model} of each name. A lease finds its version and starts to use it in one
 * step, and a change replaces a model in one step, so no request sees half of a change. Nothing
 * slow happens under the monitor.
 */
final class ModelTable {
  private static final Logger log = LoggerFactory.getLogger(ModelTable.class);
  private static final Duration TIME_TO_CLOSE = Duration.ofSeconds(30);

  private final ModelServices services;
  private final SortedMap<String, Model> byName = new TreeMap<>();
  private final Set<String> changing = new HashSet<>();
  private final List<Consumer<String>> observers = new CopyOnWriteArrayList<>();
  private volatile ModelCoordinator coordinator = ModelCoordinator.NONE;
  private boolean closed;

  /** Published models whose name a model from files has taken. They come back when it goes. */
  private final Map<String, ModelRecord> hidden = new ConcurrentHashMap<>();

  /** Versions that do not serve but were called, and when. Each is used until it has lain idle. */
  private final Map<Version, Long> lingering = new HashMap<>();

  ModelTable(ModelServices services) {
    this.services = services;
  }

  synchronized Optional<Model> find(String name) {
    return Optional.ofNullable(byName.get(name));
  }

  /** To someone who may not call it, a model does not exist. */
  Model get(String name, Caller caller) {
    return find(name)
        .filter(model -> model.access().mayCall(caller))
        .orElseThrow(() -> Model.notFound(name));
  }

  synchronized List<Model> all() {
    return List.copyOf(byName.values());
  }

  ModelLease lease(String name, OptionalInt number, Caller caller) {
    Model model;
    Version version;
    synchronized (this) {
      model = get(name, caller);
      version = model.version(number);
      version.use();
      if (version.number() != model.serving()
          && lingering.put(version, System.nanoTime()) == null) {
        version.use();
      }
    }
    try {
      return new ModelLease(name, version, load(version), caller, model.access().isOwner(caller));
    } catch (MillraceException e) {
      version.release();
      // Not the cause's own fault: it is not this request that is wrong.
      throw new MillraceException(
          e.fault() == Fault.BUSY ? Fault.BUSY : Fault.UNAVAILABLE,
          "version %d of '%s' cannot be loaded: %s"
              .formatted(version.number(), name, e.getMessage()),
          e);
    } catch (RuntimeException | Error e) {
      version.release();
      throw e;
    }
  }

  /** Takes a use of some model's version that has this record. */
  synchronized Optional<Version> use(VersionRecord record) {
    Optional<Version> found =
        byName.values().stream()
            .flatMap(model -> model.versions().values().stream())
            .filter(
                it -> it.source() instanceof StoredSource stored && stored.record().equals(record))
            .findFirst();
    found.ifPresent(Version::use);
    return found;
  }

  ModelCoordinator coordinator() {
    return coordinator;
  }

  void coordinateWith(ModelCoordinator peers) {
    coordinator = peers;
  }

  /** Lets a cluster bring a model up to date, unless it comes from files. */
  void refresh(String name) {
    if (!(find(name).map(Model::origin).orElse(null) instanceof Model.FromFiles)) {
      coordinator.beforeUse(name);
    }
  }

  /** A {@link #change} that begins here, and that a cluster passes on. */
  <T> T originate(String name, Supplier<T> change) {
    return coordinator.change(name, () -> change(name, change));
  }

  /** Runs a change of a name once no other is under way. */
  <T> T change(String name, Supplier<T> change) {
    synchronized (this) {
      Deadline.after(Deadline.FOREVER).await(this, () -> !changing.contains(name));
      if (closed) {
        throw new MillraceException(Fault.UNAVAILABLE, "Millrace is shutting down");
      }
      changing.add(name);
    }
    try {
      return change.get();
    } finally {
      synchronized (this) {
        changing.remove(name);
        notifyAll();
      }
    }
  }

  /**
   * Within {@link #change}: loads the version that is to serve, saves the model, and only then lets
   * requests see it. If a step fails nothing has changed, and the new versions are dropped.
   */
  void commit(Model next) {
    Optional<Model> before = find(next.name());
    Optional<Version> serving = next.servingVersion();
    serving.ifPresent(Version::use);
    try {
      if (before.isEmpty()) {
        checkRoom();
      }
      if (!serving.equals(before.flatMap(Model::servingVersion))) {
        serving.ifPresent(this::load);
      }
      next.record().ifPresent(record -> services.store().save(next.name(), record));
    } catch (RuntimeException | Error e) {
      retire(next, before.orElse(null));
      throw e;
    }
    if (next.origin() instanceof Model.FromFiles) {
      before.flatMap(Model::record).ifPresent(this::hide);
    }
    replace(next.name(), next);
  }

  /** Within {@link #change}. */
  void delete(Model model) {
    if (model.origin() instanceof Model.Published published) {
      services.store().save(model.name(), null);
      services.store().deletions().add(model.name(), published.revision() + 1);
    }
    ModelRecord published = hidden.remove(model.name());
    if (published == null) {
      replace(model.name(), null);
    } else {
      restore(published);
      services.store().contents().release(published.digests());
    }
  }

  /** The published models that files hide, by name. */
  Map<String, ModelRecord> hidden() {
    return Map.copyOf(hidden);
  }

  /** Within {@link #change}: deletes the published model of a name, hidden or not. */
  void deletePublished(String name) {
    find(name).filter(model -> model.record().isPresent()).ifPresent(this::delete);
    ModelRecord published = hidden.get(name);
    if (published != null) {
      services.store().save(name, null);
      hidden.remove(name);
      services.store().contents().release(published.digests());
    }
  }

  /** Takes in a model from the store, without loading it. */
  void restore(ModelRecord record) {
    Model model = modelOf(record);
    model.servingVersion().ifPresent(Version::use);
    replace(model.name(), model);
  }

  /** A record as a model. It shares the versions that are here already, loaded or not. */
  Model modelOf(ModelRecord record) {
    Optional<Caller> owner = Optional.ofNullable(record.owner()).map(Caller::new);
    Optional<Model> before =
        find(record.name())
            .filter(it -> it.access().owner().isEmpty() || it.access().owner().equals(owner));
    SortedMap<Integer, Version> versions = new TreeMap<>();
    for (VersionRecord wanted : record.versions()) {
      Version version = before.map(it -> it.versions().get(wanted.number())).orElse(null);
      if (version == null
          || !(version.source() instanceof StoredSource stored && stored.record().equals(wanted))) {
        StoredSource source = new StoredSource(wanted, owner.orElse(Caller.DEFAULT), services);
        version = new Version(wanted.number(), source, services);
      }
      versions.put(wanted.number(), version);
    }
    return new Model(
        record.name(),
        new Access(owner, record.callers()),
        record.serving(),
        versions,
        new Model.Published(record.lastVersion(), record.revision()));
  }

  void observe(Consumer<String> observer) {
    observers.add(observer);
  }

  /** Lets the versions that do not serve leave the device, if no call has come for so long. */
  void unloadIdle(Duration idle) {
    List<Version> idlers = new ArrayList<>();
    synchronized (this) {
      lingering.forEach(
          (version, called) -> {
            if (System.nanoTime() - called >= idle.toNanos()) {
              idlers.add(version);
            }
          });
      idlers.forEach(lingering::remove);
    }
    idlers.forEach(Version::release);
  }

  synchronized boolean isClosed() {
    return closed;
  }

  /** Frees all device memory that no lease holds. The store stays as it is. */
  void close() {
    synchronized (this) {
      closed = true;
      Deadline.after(TIME_TO_CLOSE).awaitUninterruptibly(this, changing::isEmpty);
    }
    observers.clear();
    all().forEach(model -> replace(model.name(), null));
  }

  /** The caller is among its users. */
  LoadedVersion load(Version version) {
    try {
      return version.load();
    } catch (MemoryFullException _) {
      unloadIdle(Duration.ZERO);
      return version.load();
    }
  }

  private void hide(ModelRecord published) {
    log.warn("The published model {} is hidden while files have its name", published.name());
    services.store().contents().retain(published.digests());
    hidden.put(published.name(), published);
  }

  /** The model's use of its serving version has been taken. */
  private void replace(String name, @Nullable Model next) {
    Model before;
    synchronized (this) {
      before = next == null ? byName.remove(name) : byName.put(name, next);
    }
    if (before != null) {
      retire(before, next);
    }
    observers.forEach(observer -> observer.accept(name));
  }

  /** Ends a model's use of its serving version, and drops the versions that another lacks. */
  private void retire(Model model, @Nullable Model successor) {
    model.servingVersion().ifPresent(Version::release);
    for (Version version : model.versions().values()) {
      if (successor == null || !version.equals(successor.versions().get(version.number()))) {
        if (stopLingering(version)) {
          version.release();
        }
        version.unlist();
      }
    }
  }

  private synchronized boolean stopLingering(Version version) {
    return lingering.remove(version) != null;
  }

  private synchronized void checkRoom() {
    long limit = services.limits().get(Limit.MODELS);
    if (byName.size() >= limit) {
      throw Limit.MODELS.refusal(Fault.TOO_LARGE, "there are " + limit + " models; delete some");
    }
  }
}
