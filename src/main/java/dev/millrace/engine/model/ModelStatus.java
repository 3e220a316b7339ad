package dev.millrace.engine.model;

import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.SortedMap;

/**
 * A model at one moment, as one caller may see it.
 *
 * @param owner the owner's name; empty for a name from a store of format 1
 * @param serving empty for a model of a folder that has no good version
 * @param versions oldest first
 * @param rejected the versions in a model's folder that cannot be served, each with the reason
 */
public record ModelStatus(
    String name,
    Optional<String> owner,
    List<String> callers,
    OptionalInt serving,
    List<VersionStatus> versions,
    SortedMap<Integer, String> rejected) {

  /** The version that a call gets if it names none. */
  public Optional<VersionStatus> servingVersion() {
    return serving.isPresent() ? version(serving.getAsInt()) : Optional.empty();
  }

  public Optional<VersionStatus> version(int number) {
    return versions.stream().filter(version -> version.number() == number).findFirst();
  }

  public boolean isReady() {
    return servingVersion().filter(VersionStatus::isReady).isPresent();
  }
}
