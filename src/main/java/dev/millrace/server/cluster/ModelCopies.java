package dev.millrace.server.cluster;

import static java.util.Comparator.naturalOrder;

import dev.millrace.engine.model.ModelTransfer;
import dev.millrace.engine.store.ModelRecord;
import dev.millrace.server.cluster.membership.Directory;
import dev.millrace.server.cluster.membership.Peer;
import dev.millrace.server.cluster.membership.PodRoutes;
import dev.millrace.server.cluster.membership.Pods;
import dev.millrace.server.cluster.membership.Replies;
import dev.millrace.server.cluster.membership.Table;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.io.InputStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** This pod's copy of each model. It announces what it has, and fetches whatever is newer. */
final class ModelCopies {
  private static final Logger log = LoggerFactory.getLogger(ModelCopies.class);
  private static final String RECORDS = "/models";
  private static final String CONTENTS = "/contents";
  private static final long RETRY_MILLIS = 5000;

  /** Why a pod does not have a state that it should. */
  record Failure(ModelStamp wanted, String reason, long atMillis) {}

  private final ModelTransfer transfer;
  private final Pods pods;
  private final Directory directory;
  private final Table<ModelStamp> stamps;
  private final Table<Failure> failures;
  private final NameLocks locks = new NameLocks();

  ModelCopies(ModelTransfer transfer, Pods pods, Directory directory, PodRoutes routes) {
    this.transfer = transfer;
    this.pods = pods;
    this.directory = directory;
    stamps = directory.table("models", ModelStamp.class);
    failures = directory.table("model-failures", Failure.class);
    transfer.deletions().forEach((name, it) -> stamps.put(name, ModelStamp.ofDeletion(it)));
    transfer.records().forEach(record -> stamps.put(record.name(), ModelStamp.of(record)));
    routes.add(
        "GET",
        RECORDS,
        (request, response) ->
            PodRoutes.reply(
                response,
                transfer.record(request.getParameter("name")).orElseThrow(ModelCopies::gone)));
    routes.add(
        "GET",
        CONTENTS,
        (request, response) -> {
          try (InputStream in =
              transfer.openContent(request.getParameter("digest")).orElseThrow(ModelCopies::gone)) {
            in.transferTo(response.getOutputStream());
          }
        });
  }

  /** Tells {@code observer} each name of which another pod says something. */
  void observe(Consumer<String> observer) {
    stamps.observe(observer);
  }

  List<String> outdated() {
    return stamps.keysOfOthers().stream().filter(this::isOutdated).toList();
  }

  boolean isOutdated(String name) {
    return newest(name).follows(own(name));
  }

  boolean hasFailed(String name) {
    return failures.own().containsKey(name);
  }

  /** Returns whether this pod now has the newest state. A failure stands for a few seconds. */
  boolean catchUp(String name) {
    return locks.holding(
        name,
        () -> {
          for (ModelStamp wanted = newest(name); wanted.follows(own(name)); wanted = newest(name)) {
            if (hasJustFailed(name, wanted) || !tryToTake(name, wanted)) {
              return false;
            }
          }
          failures.remove(name);
          return true;
        });
  }

  /** Runs this pod's own change of a model, and announces the outcome. */
  <T> T change(String name, Supplier<T> change) {
    return locks.holding(
        name,
        () -> {
          try {
            return change.get();
          } finally {
            announce(name);
          }
        });
  }

  /** Waits until each live pod has this pod's state of a model. Returns why some never will. */
  List<String> awaitOthers(String name) {
    ModelStamp stamp = own(name);
    List<String> problems = new ArrayList<>();
    for (Peer peer : pods.others()) {
      directory.await(
          () ->
              !pods.isAlive(peer.id())
                  || has(peer, name, stamp)
                  || problem(peer, name, stamp).isPresent());
      if (pods.isAlive(peer.id()) && !has(peer, name, stamp)) {
        problem(peer, name, stamp).ifPresent(reason -> problems.add(peer + " " + reason));
      }
    }
    return problems;
  }

  private boolean has(Peer peer, String name, ModelStamp stamp) {
    return !stamp.follows(stamps.ofOthers(name).getOrDefault(peer.id(), ModelStamp.NONE));
  }

  private Optional<String> problem(Peer peer, String name, ModelStamp stamp) {
    if (pods.isLeaving()
        || directory.silenceOf(peer.id()).orElse(Duration.ZERO).compareTo(pods.failureTimeout())
            > 0) {
      return Optional.of("is out of touch with this one");
    }
    return Optional.ofNullable(failures.ofOthers(name).get(peer.id()))
        .filter(failure -> failure.wanted().equals(stamp))
        .map(failure -> "cannot take it: " + failure.reason());
  }

  private ModelStamp own(String name) {
    return stamps.own().getOrDefault(name, ModelStamp.NONE);
  }

  private ModelStamp newest(String name) {
    return stamps.ofOthers(name).entrySet().stream()
        .filter(entry -> pods.isAlive(entry.getKey()))
        .map(Map.Entry::getValue)
        .max(naturalOrder())
        .orElse(ModelStamp.NONE);
  }

  private boolean hasJustFailed(String name, ModelStamp wanted) {
    Failure failure = failures.own().get(name);
    return failure != null
        && failure.wanted().equals(wanted)
        && Math.abs(System.currentTimeMillis() - failure.atMillis()) < RETRY_MILLIS;
  }

  private boolean tryToTake(String name, ModelStamp wanted) {
    try {
      take(name, wanted);
      return true;
    } catch (RuntimeException e) {
      if (!newest(name).equals(wanted)) {
        // The model has changed again meanwhile, or the only pod that had it has died.
        return true;
      }
      String reason = String.valueOf(e.getMessage());
      Failure before = failures.own().get(name);
      if (before == null || !before.reason().equals(reason)) {
        log.error("This pod cannot take the model {}, and will try again: {}", name, reason);
      }
      failures.put(name, new Failure(wanted, reason, System.currentTimeMillis()));
      return false;
    }
  }

  private void take(String name, ModelStamp wanted) {
    if (wanted.marksDeletion()) {
      transfer.remove(name, wanted.revision());
      stamps.put(name, wanted);
      return;
    }
    List<Peer> holders = pods.others().stream().filter(peer -> has(peer, name, wanted)).toList();
    if (holders.isEmpty()) {
      throw gone();
    }
    Peer source = holders.get(ThreadLocalRandom.current().nextInt(holders.size()));
    ModelRecord record =
        source.send(
            source.request("GET", RECORDS, Map.of("name", name)),
            reply -> Replies.read(reply, ModelRecord.class));
    if (wanted.follows(ModelStamp.of(record))) {
      throw gone();
    }
    transfer.install(
        record,
        digest -> source.download(source.request("GET", CONTENTS, Map.of("digest", digest))));
    stamps.put(name, ModelStamp.of(record));
  }

  private void announce(String name) {
    transfer
        .record(name)
        .map(ModelStamp::of)
        .or(() -> Optional.ofNullable(transfer.deletions().get(name)).map(ModelStamp::ofDeletion))
        .ifPresent(stamp -> stamps.put(name, stamp));
  }

  private static MillraceException gone() {
    return new MillraceException(Fault.UNAVAILABLE, "the model has changed again meanwhile");
  }
}
