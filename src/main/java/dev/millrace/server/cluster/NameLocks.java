package dev.millrace.server.cluster;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import java.util.function.Supplier;

/** A lock for each name, among the threads of this pod. */
final class NameLocks {
  private final LoadingCache<String, Object> locks =
      Caffeine.newBuilder().weakValues().build(_ -> new Object());

  <T> T holding(String name, Supplier<T> action) {
    synchronized (locks.get(name)) {
      return action.get();
    }
  }
}
