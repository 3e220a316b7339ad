package dev.millrace.engine.model;

import dev.millrace.engine.Buffer;
import dev.millrace.engine.model.ModelServices.HeldExecutable;
import dev.millrace.engine.store.VersionRecord;
import dev.millrace.tensor.Shape;
import java.io.IOException;
import java.util.Map;

/** Where a version's program and weights can be had, as often as it is loaded. */
sealed interface VersionSource extends AutoCloseable permits StoredSource, FileSource {
  String executableId();

  long weightBytes();

  boolean batching();

  HeldExecutable compile();

  /** By parameter. */
  Map<Integer, Shape> weightShapes();

  /** A new buffer on a platform, which the caller closes. */
  Buffer loadWeight(int parameter, String platform);

  /** The version as the store has it, at least until this is closed. */
  VersionRecord stored(int number) throws IOException;

  /** Says that nothing will be loaded from it again. */
  @Override
  void close();
}
