package dev.millrace.engine.model;

import dev.millrace.engine.FeedLoop;
import dev.millrace.engine.model.ModelServices.HeldExecutable;
import java.util.LinkedHashMap;
import java.util.SequencedMap;
import java.util.function.Function;

/** A version's program in the feed loops that callers have lately asked for. */
final class LoopVariants implements AutoCloseable {
  private static final int MAX_LOOPS = 16;

  private final Function<FeedLoop, HeldExecutable> compiler;
  private final SequencedMap<FeedLoop, HeldExecutable> held = new LinkedHashMap<>(16, 0.75f, true);

  LoopVariants(Function<FeedLoop, HeldExecutable> compiler) {
    this.compiler = compiler;
  }

  HeldExecutable get(FeedLoop loop) {
    synchronized (this) {
      HeldExecutable known = held.get(loop);
      if (known != null) {
        return known;
      }
    }
    HeldExecutable compiled = compiler.apply(loop);
    synchronized (this) {
      HeldExecutable replaced = held.put(loop, compiled);
      if (replaced != null) {
        replaced.close();
      } else if (held.size() > MAX_LOOPS) {
        held.pollFirstEntry().getValue().close();
      }
    }
    return compiled;
  }

  @Override
  public synchronized void close() {
    held.values().forEach(HeldExecutable::close);
    held.clear();
  }
}
