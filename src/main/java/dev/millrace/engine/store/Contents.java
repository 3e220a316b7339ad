package dev.millrace.engine.store;

import java.io.IOException;
import java.io.InputStream;
import java.security.DigestInputStream;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;

/**
 * Programs and weights, each kept once under its SHA-256, until the last reference to it is
 * released.
 */
public abstract sealed class Contents permits ContentsOnDisk, ContentsInMemory {
  private final Map<String, Integer> references = new HashMap<>();

  /** Bytes that have been taken in, and wait for their name. */
  interface Staged extends AutoCloseable {
    void keepAs(String digest) throws IOException;

    @Override
    default void close() throws IOException {}
  }

  /**
   * Takes in a stream, and returns its digest with one reference. Bytes that are here already are
   * written again: that mends damage, and the time taken tells nobody what others have stored.
   */
  public final String add(InputStream source) throws IOException {
    DigestInputStream in = Digests.hashing(source);
    try (Staged staged = stage(in)) {
      String digest = Digests.finish(in);
      synchronized (this) {
        staged.keepAs(digest);
        references.merge(digest, 1, Integer::sum);
      }
      return digest;
    }
  }

  /** A stream that fails at its end if the bytes are damaged. The caller holds a reference. */
  public final InputStream open(String digest) throws IOException {
    if (!Digests.isDigest(digest)) {
      throw new IOException("a digest has 64 hexadecimal digits");
    }
    return Digests.verifying(read(digest), digest);
  }

  /** Takes a reference, if such bytes are here. */
  public final synchronized boolean retainIfPresent(String digest) {
    boolean present = references.containsKey(digest) && exists(digest);
    if (present) {
      references.merge(digest, 1, Integer::sum);
    }
    return present;
  }

  public final synchronized void retain(Collection<String> digests) {
    digests.forEach(digest -> references.merge(digest, 1, Integer::sum));
  }

  public final synchronized void release(Collection<String> digests) {
    for (String digest : digests) {
      if (references.merge(digest, -1, Integer::sum) == 0) {
        references.remove(digest);
        discard(digest);
      }
    }
  }

  final synchronized boolean isReferenced(String digest) {
    return references.containsKey(digest);
  }

  abstract Staged stage(InputStream in) throws IOException;

  abstract InputStream read(String digest) throws IOException;

  abstract boolean exists(String digest);

  abstract void discard(String digest);

  /** Makes all that has been added outlast a power cut. */
  abstract void force() throws IOException;
}
