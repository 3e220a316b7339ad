package dev.millrace.engine.model;

import dev.millrace.device.Holdings;
import dev.millrace.engine.Limit;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.Checkpoint;
import dev.millrace.tensor.format.Refusals;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps one model as its folder says. The highest version that loads serves. If none does, the one
 * that served goes on. For one thread at a time.
 */
final class ModelFolder {
  private static final Logger log = LoggerFactory.getLogger(ModelFolder.class);

  /** Permissions and free memory can change while the files do not. */
  private static final Duration RETRY_PAUSE = Duration.ofMinutes(1);

  private record Accepted(VersionFiles files, Version version) {}

  private record Rejected(VersionFiles files, String problem, long nanos) {}

  private final String name;
  private final ModelTable table;
  private final ModelServices services;
  private final Map<Integer, Rejected> rejected = new HashMap<>();
  private NavigableMap<Integer, Accepted> accepted = new TreeMap<>();
  private NavigableMap<Integer, VersionFiles> lastSeen = new TreeMap<>();

  ModelFolder(String name, ModelTable table, ModelServices services) {
    this.name = Model.checkName(name);
    this.table = table;
    this.services = services;
  }

  /**
   * Takes in what the folder holds now, and says whether it is still a model.
   *
   * @param starting whether to trust files that the last look did not find just so
   */
  boolean update(NavigableMap<Integer, VersionFiles> seen, boolean starting) {
    NavigableMap<Integer, VersionFiles> before = starting ? seen : lastSeen;
    lastSeen = seen;
    if (!seen.keySet().equals(before.keySet())) {
      // A folder that is swapped for another is gone for a moment.
      rejected.clear();
      return true;
    }
    return table.change(
        name,
        () -> {
          if (seen.isEmpty()) {
            table.find(name).filter(it -> it.record().isEmpty()).ifPresent(table::delete);
            log.info("The model {} has left the model directory", name);
          } else {
            reconcile(before);
          }
          return !seen.isEmpty();
        });
  }

  private void reconcile(Map<Integer, VersionFiles> before) {
    NavigableMap<Integer, Accepted> next = new TreeMap<>();
    try (Holdings loaded = new Holdings()) {
      for (int number : lastSeen.descendingKeySet()) {
        if (next.size() < services.limits().get(Limit.MODEL_VERSIONS)) {
          VersionFiles files = lastSeen.get(number);
          if (files != null) {
            consider(number, files, files.equals(before.get(number)), next.isEmpty(), loaded)
                .ifPresent(it -> next.put(number, it));
          }
        }
      }
      if (next.isEmpty() && !accepted.isEmpty()) {
        next.put(accepted.lastKey(), accepted.lastEntry().getValue());
      }
      commit(next);
    }
  }

  private Optional<Accepted> consider(
      int number, VersionFiles files, boolean settled, boolean toServe, Holdings loaded) {
    Accepted known = accepted.get(number);
    boolean unchanged = known != null && known.files().equals(files);
    // While the files of the serving version are being replaced, it serves from memory.
    Optional<Accepted> meanwhile =
        Optional.ofNullable(known).filter(_ -> toServe && number == accepted.lastKey());
    if ((!unchanged && !settled) || isRejected(number, files)) {
      return meanwhile;
    }
    try {
      Accepted candidate = known != null && unchanged ? known : describe(number, files);
      if (!unchanged) {
        AutoCloseable unlessCommitted =
            () -> {
              if (!candidate.equals(accepted.get(number))) {
                candidate.version().unlist();
              }
            };
        loaded.add(unlessCommitted);
      }
      if (toServe) {
        Version version = candidate.version();
        version.use();
        AutoCloseable use = version::release;
        loaded.add(use);
        table.load(version);
      }
      rejected.remove(number);
      return Optional.of(candidate);
    } catch (MillraceException e) {
      String problem = String.valueOf(e.getMessage());
      Rejected earlier = rejected.put(number, new Rejected(files, problem, System.nanoTime()));
      if (earlier == null || !earlier.problem().equals(problem)) {
        log.error("Version {} of the model {} is not served: {}", number, name, problem);
      }
      return meanwhile;
    }
  }

  private boolean isRejected(int number, VersionFiles files) {
    Rejected last = rejected.get(number);
    return last != null
        && last.files().equals(files)
        && System.nanoTime() - last.nanos() < RETRY_PAUSE.toNanos();
  }

  private Accepted describe(int number, VersionFiles files) {
    FileSource source = new FileSource(files.program(), files.weights(), services);
    try {
      checkComplete(number, files, source);
      return new Accepted(files, new Version(number, source, services));
    } catch (RuntimeException e) {
      source.close();
      throw e;
    }
  }

  private void checkComplete(int number, VersionFiles files, FileSource source) {
    if (!files.isCurrent()) {
      throw Refusals.unreadable("its files changed while they were being read");
    }
    Accepted replaced = accepted.get(number);
    if (replaced != null && replaced.version().source() instanceof FileSource earlier) {
      checkHasWeightsOf(number, earlier.keysOfFiles(), source);
    }
    for (var lower : lastSeen.headMap(number, false).descendingMap().entrySet()) {
      Set<String> earlier = keysIn(lower.getValue());
      if (!earlier.isEmpty()) {
        checkHasWeightsOf(lower.getKey(), earlier, source);
        break;
      }
    }
  }

  private void commit(NavigableMap<Integer, Accepted> next) {
    NavigableMap<Integer, Version> versions = new TreeMap<>();
    next.forEach((number, it) -> versions.put(number, it.version()));
    NavigableMap<Integer, String> problems = new TreeMap<>();
    rejected.forEach((number, it) -> problems.put(number, it.problem()));
    Model model = Model.ofFiles(name, versions, problems);
    Optional<Model> current = table.find(name);
    if ((versions.isEmpty() && problems.isEmpty()) || current.equals(Optional.of(model))) {
      return;
    }
    table.commit(model);
    accepted = next;
    if (!model.servingVersion().equals(current.flatMap(Model::servingVersion))) {
      log.info("Serving version {} of '{}' from the model directory", model.serving(), name);
    }
  }

  /** A program whose weights have not arrived yet looks like a whole model with more inputs. */
  private static void checkHasWeightsOf(int number, Set<String> earlier, FileSource source) {
    Optional<String> key = source.lacksAWeightOf(earlier);
    if (key.isPresent()) {
      throw Refusals.invalid(
          ("it lacks the weight %s, which version %d has. If that is now an input, take version %d"
                  + " out of the folder")
              .formatted(Refusals.quote(key.get()), number, number));
    }
  }

  private static Set<String> keysIn(VersionFiles files) {
    try (Checkpoint checkpoint = Checkpoint.open(files.weights())) {
      return checkpoint.keys();
    } catch (MillraceException _) {
      return Set.of();
    }
  }
}
