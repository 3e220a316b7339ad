package dev.millrace.engine.store;

import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * All there is to know about a model but its contents. The store writes it as JSON, so the names of
 * its components are part of the format.
 *
 * @param owner a principal's id; null for a name from format 1 that nobody has changed since
 * @param lastVersion the highest number that was ever given out, so that none is given twice
 * @param revision grows with each change, also across a deletion: at least the time in milliseconds
 */
public record ModelRecord(
    String name,
    @Nullable String owner,
    List<String> callers,
    int serving,
    int lastVersion,
    long revision,
    List<VersionRecord> versions) {

  /** Among the callers: every principal. */
  public static final String EVERYONE = "*";

  public ModelRecord {
    callers = List.copyOf(callers);
    versions = List.copyOf(versions);
    if (name.isEmpty() || versions.stream().noneMatch(version -> version.number() == serving)) {
      throw new IllegalArgumentException("a model needs a name, and the version that it serves");
    }
  }

  /** Of the programs and weights of all its versions. */
  public Set<String> digests() {
    return versions.stream().flatMap(it -> it.digests().stream()).collect(Collectors.toSet());
  }
}
