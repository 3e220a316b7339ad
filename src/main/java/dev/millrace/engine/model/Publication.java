package dev.millrace.engine.model;

import dev.millrace.device.Holdings;
import dev.millrace.engine.Buffer;
import dev.millrace.engine.Executable;
import dev.millrace.engine.Limit;
import dev.millrace.engine.Value;
import dev.millrace.engine.store.Contents;
import dev.millrace.engine.store.VersionRecord;
import dev.millrace.tensor.HostMemory;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.RawFormat;
import dev.millrace.tensor.format.Refusals;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;

/** The next version of a model, as it is being described. It ends in {@link #publish}. */
public final class Publication {
  private final String name;
  private final Executable executable;
  private final ModelTable table;
  private final ModelServices services;
  private final SortedMap<Integer, Value> weights = new TreeMap<>();
  private final Map<Integer, String> storedDigests = new HashMap<>();
  private Caller caller = Caller.DEFAULT;
  private Optional<List<String>> callers = Optional.empty();
  private boolean batching = true;
  private boolean consuming;

  Publication(String name, Executable executable, ModelTable table, ModelServices services) {
    this.name = Model.checkName(name);
    this.executable = executable;
    this.table = table;
    this.services = services;
  }

  /** Who publishes. The first to use a name owns it. */
  public Publication by(Caller publisher) {
    caller = publisher;
    return this;
  }

  /** Values for parameters, by position. The version keeps them whatever happens to a buffer. */
  public Publication weights(Map<Integer, ? extends Value> values) {
    weights.putAll(values);
    storedDigests.keySet().removeAll(values.keySet());
    return this;
  }

  /**
   * Takes the weights and the batching of another version, as promoting it does. Its lease must
   * stay open until this is published.
   */
  public Publication weightsOf(ModelLease other) {
    weights(other.weights());
    if (other.source() instanceof StoredSource stored) {
      stored.record().weights().forEach(it -> storedDigests.put(it.parameter(), it.digest()));
    }
    return batching(other.source().batching());
  }

  /**
   * Frees the memory of each weight on the host as soon as it is stored, so that the weights are
   * never in memory twice. Their literals must not be read afterwards.
   */
  public Publication consumingWeights() {
    consuming = true;
    return this;
  }

  /** Who may call the model besides its owner: principals, or {@code *}. Left out, as it was. */
  public Publication callers(List<String> principals) {
    callers = Optional.of(List.copyOf(principals));
    return this;
  }

  /** False runs each request by itself. */
  public Publication batching(boolean allowed) {
    batching = allowed;
    return this;
  }

  /**
   * Stores the version, loads it and then serves it. If any of that fails, the model is as it was.
   *
   * @return the version's number
   */
  public int publish() {
    checkWeights();
    // Before the work, and again once no other change can come between.
    current().access().changedBy(caller, callers);
    List<String> added = new ArrayList<>();
    try (Holdings held = new Holdings()) {
      Map<Integer, Buffer> atHand = new HashMap<>();
      List<VersionRecord.Weight> stored = new ArrayList<>();
      String program = add(services.sourceOf(executable), added);
      for (Map.Entry<Integer, Value> weight : weights.entrySet()) {
        Value value = weight.getValue();
        if (value instanceof Buffer buffer) {
          // A reference of its own, in case the buffer is deleted meanwhile.
          Buffer kept = held.add(services.keep(buffer, buffer.device()));
          atHand.put(weight.getKey(), kept);
          value = kept;
        }
        stored.add(store(weight.getKey(), value, added));
      }
      return table.originate(name, () -> commit(program, stored, atHand));
    } catch (IOException e) {
      throw services.store().failure("write to", e);
    } finally {
      services.store().contents().release(added);
    }
  }

  private int commit(
      String program, List<VersionRecord.Weight> stored, Map<Integer, Buffer> atHand) {
    Model before = current();
    int number = before.checkChangeBy(caller).lastVersion() + 1;
    StoredSource source =
        new StoredSource(new VersionRecord(number, program, stored, batching), caller, services);
    SortedMap<Integer, Version> versions = new TreeMap<>(before.versions());
    versions.put(number, new Version(number, source, services));
    // The oldest go first, but the one that has served until now goes last.
    before.versions().keySet().stream()
        .sorted(Comparator.comparing(it -> it == before.serving()))
        .limit(Math.max(0, versions.size() - services.limits().get(Limit.MODEL_VERSIONS)))
        .forEach(it -> versions.remove(it));
    source.setAtHand(atHand);
    try {
      table.commit(before.changedBy(caller, callers, number, versions));
    } finally {
      source.setAtHand(Map.of());
    }
    return number;
  }

  private Model current() {
    long deletedAt = services.store().deletions().all().getOrDefault(name, 0L);
    Model model = table.find(name).orElseGet(() -> Model.unpublished(name, caller, deletedAt));
    model.checkChangeBy(caller);
    return model;
  }

  private VersionRecord.Weight store(int parameter, Value value, List<String> added)
      throws IOException {
    String digest = storedDigests.get(parameter);
    if (digest == null && value instanceof Buffer buffer) {
      digest = add(buffer.open(), added);
    } else if (digest == null) {
      Literal literal = value.literal();
      digest = add(RawFormat.open(literal), added);
      if (consuming) {
        HostMemory.discard(literal);
      }
    }
    return new VersionRecord.Weight(parameter, value.shape().toString(), digest);
  }

  private String add(InputStream source, List<String> added) throws IOException {
    Contents contents = services.store().contents();
    try (source) {
      added.add(contents.add(source));
    }
    return added.getLast();
  }

  private void checkWeights() {
    List<Shape> parameters = executable.signature().parameters();
    weights.forEach(
        (position, value) -> {
          if (position < 0
              || position >= parameters.size()
              || !parameters.get(position).admits(value.shape())) {
            throw Refusals.invalid(
                "a weight of %s does not fit parameter %d of %s"
                    .formatted(value.shape(), position, executable.signature()));
          }
        });
  }
}
