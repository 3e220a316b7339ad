package dev.millrace.engine.model;

import dev.millrace.engine.Buffer;
import dev.millrace.engine.model.ModelServices.HeldExecutable;
import java.util.SortedMap;

/** Where a version's program and weights can be had, as often as it is loaded. */
sealed interface VersionSource extends AutoCloseable permits StoredSource, FileSource {
  String executableId();

  long weightBytes();

  boolean batching();

  HeldExecutable compile();

  /** New buffers on a platform, by parameter, which the caller closes. */
  SortedMap<Integer, Buffer> loadWeights(String platform);

  /** Says that nothing will be loaded from it again. */
  @Override
  void close();
}
