package dev.millrace.engine.model;

import dev.millrace.engine.store.Digests;
import dev.millrace.engine.store.ModelRecord;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.Refusals;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.regex.Pattern;

/**
 * A model at one moment. A change makes another, which takes this one's place in one step.
 *
 * @param serving a key of {@code versions}, unless there are none
 */
record Model(
    String name, Access access, int serving, SortedMap<Integer, Version> versions, Origin origin) {

  private static final Pattern NAME = Pattern.compile("[A-Za-z0-9][A-Za-z0-9._-]{0,127}");

  /** Who changes a model. */
  sealed interface Origin {}

  /** Its owner does, and the store keeps it. The components are those of {@link ModelRecord}. */
  record Published(int lastVersion, long revision) implements Origin {
    Published next(int version) {
      return new Published(
          Math.max(lastVersion, version), Math.max(revision + 1, System.currentTimeMillis()));
    }
  }

  /** Whoever changes its files does. {@code rejected} says why versions cannot be served. */
  record FromFiles(SortedMap<Integer, String> rejected) implements Origin {}

  Model {
    versions = Collections.unmodifiableSortedMap(new TreeMap<>(versions));
  }

  /** What a name is before its first version. */
  static Model unpublished(String name, Caller owner, long revision) {
    return new Model(
        checkName(name),
        Access.ownedBy(owner),
        0,
        Collections.emptySortedMap(),
        new Published(0, revision));
  }

  /** Its highest version serves. */
  static Model ofFiles(
      String name, SortedMap<Integer, Version> versions, SortedMap<Integer, String> rejected) {
    int serving = versions.isEmpty() ? 0 : versions.lastKey();
    return new Model(checkName(name), Access.PUBLIC, serving, versions, new FromFiles(rejected));
  }

  static String checkName(String name) {
    if (!NAME.matcher(name).matches() || Digests.isId(name)) {
      throw Refusals.invalid(
          "a name has 1 to 128 letters, digits, dots, dashes and underscores, starts with a letter"
              + " or a digit, and does not look like an id");
    }
    return name;
  }

  static MillraceException notFound(String name) {
    return new MillraceException(
        Fault.NOT_FOUND, "there is no model " + Refusals.quote(name) + " that you may call");
  }

  static MillraceException ownersOnly(String name, String action) {
    return new MillraceException(
        Fault.FORBIDDEN, "only the owner of the model '%s' may %s".formatted(name, action));
  }

  Optional<Version> servingVersion() {
    return Optional.ofNullable(versions.get(serving));
  }

  /** The version with a number, or else the one that serves. */
  Version version(OptionalInt number) {
    Version version = versions.get(number.orElse(serving));
    if (version != null) {
      return version;
    }
    if (origin instanceof FromFiles(SortedMap<Integer, String> rejected)
        && (number.isEmpty() || rejected.containsKey(number.getAsInt()))) {
      throw new MillraceException(
          Fault.UNAVAILABLE,
          "the files of '%s' cannot be served; GET /models/%s says why".formatted(name, name));
    }
    throw new MillraceException(
        Fault.NOT_FOUND,
        "the model '%s' has no version %d, only %s"
            .formatted(name, number.orElse(serving), versions.keySet()));
  }

  /** Refuses anyone but the owner, and anyone at all if the model comes from files. */
  Published checkChangeBy(Caller caller) {
    if (!(origin instanceof Published published)) {
      throw new MillraceException(
          Fault.FORBIDDEN,
          "the model '%s' is served from files, and changes only through them".formatted(name));
    }
    if (!access.isOwner(caller)) {
      throw ownersOnly(name, "change it");
    }
    return published;
  }

  /** This model after its owner's change. */
  Model changedBy(
      Caller caller,
      Optional<List<String>> callers,
      int newServing,
      SortedMap<Integer, Version> newVersions) {
    Published next = checkChangeBy(caller).next(newServing);
    return new Model(name, access.changedBy(caller, callers), newServing, newVersions, next);
  }

  /** Empty if it comes from files. */
  Optional<ModelRecord> record() {
    if (!(origin instanceof Published(int lastVersion, long revision))) {
      return Optional.empty();
    }
    return Optional.of(
        new ModelRecord(
            name,
            access.owner().map(Caller::id).orElse(null),
            access.callers(),
            serving,
            lastVersion,
            revision,
            versions.values().stream().map(it -> ((StoredSource) it.source()).record()).toList()));
  }

  ModelStatus statusFor(Caller caller) {
    return new ModelStatus(
        name,
        access.owner().map(Caller::name),
        access.callersSeenBy(caller),
        versions.isEmpty() ? OptionalInt.empty() : OptionalInt.of(serving),
        versions.values().stream().map(Version::status).toList(),
        origin instanceof FromFiles files ? files.rejected() : Collections.emptySortedMap());
  }
}
