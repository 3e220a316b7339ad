package dev.millrace.engine.store;

import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * One version of a {@link ModelRecord}.
 *
 * @param program the digest of its compile options and its program
 * @param batching whether requests may run together
 */
public record VersionRecord(int number, String program, List<Weight> weights, boolean batching) {

  /**
   * The value of one parameter.
   *
   * @param digest of its arrays' bytes, row-major and little-endian, one array after another
   */
  public record Weight(int parameter, String shape, String digest) {
    public Weight {
      checkDigest(digest);
    }
  }

  public VersionRecord {
    checkDigest(program);
    weights = List.copyOf(weights);
  }

  /** The id of its executable. */
  public String executable() {
    return program.substring(0, Digests.ID_LENGTH);
  }

  public Set<String> digests() {
    Set<String> digests = new LinkedHashSet<>(List.of(program));
    weights.forEach(weight -> digests.add(weight.digest()));
    return digests;
  }

  private static void checkDigest(String digest) {
    if (!Digests.isDigest(digest)) {
      throw new IllegalArgumentException("a digest has 64 hexadecimal digits");
    }
  }
}
