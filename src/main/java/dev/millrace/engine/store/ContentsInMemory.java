package dev.millrace.engine.store;

import dev.millrace.tensor.format.ReadBudget;
import dev.millrace.tensor.format.Spool;
import java.io.IOException;
import java.io.InputStream;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** For an engine with no directory: in host memory, outside the heap. */
final class ContentsInMemory extends Contents {
  private final Map<String, Spool> byDigest = new ConcurrentHashMap<>();

  @Override
  Staged stage(InputStream in) throws IOException {
    Spool spool = new Spool(ReadBudget.UNLIMITED);
    in.transferTo(spool);
    return digest -> byDigest.putIfAbsent(digest, spool);
  }

  @Override
  InputStream read(String digest) throws IOException {
    Spool spool = byDigest.get(digest);
    if (spool == null) {
      throw new IOException("nothing has the digest " + digest);
    }
    return spool.open();
  }

  @Override
  boolean exists(String digest) {
    return byDigest.containsKey(digest);
  }

  @Override
  void discard(String digest) {
    byDigest.remove(digest);
  }

  @Override
  void force() {}
}
