package dev.millrace.engine;

import dev.millrace.engine.ExecutableCache.CacheKey;
import dev.millrace.runtime.PreparedValues;
import dev.millrace.tensor.Shape;
import java.util.List;
import java.util.Optional;
import java.util.function.BooleanSupplier;

/**
 * One program with symbolic sizes, compiled for each set of sizes that it is run at. Callers choose
 * the sizes, so what is compiled lies in a bounded cache that is apart from that of executables.
 */
final class Specializations {
  private final Specializer specializer;
  private final ExecutableCache cache;
  private final Compilations compilations;
  private final Optional<PreparedValues> constants;
  private final String owner = Ids.next();

  Specializations(
      Specializer specializer,
      ExecutableCache cache,
      Compilations compilations,
      Optional<PreparedValues> constants) {
    this.constants = constants;
    this.specializer = specializer;
    this.cache = cache;
    this.compilations = compilations;
  }

  /** What all sizes share. */
  Optional<PreparedValues> constants() {
    return constants;
  }

  Specializer specializer() {
    return specializer;
  }

  /** Waits only for a compilation of the same sizes. The shapes are {@link Specializer#solve}d. */
  Executable of(Executable symbolic, List<Shape> shapes, BooleanSupplier abandoned) {
    CacheKey key = new CacheKey(owner, specializer.sizesOf(shapes));
    Executable executable =
        cache.getOrCompile(
            key,
            abandoned,
            stops -> compilations.specialize(symbolic, () -> specializer.at(shapes), stops));
    if (symbolic.isRetired()) {
      cache.remove(key);
    }
    return executable;
  }

  void trim() {
    cache.allOf(owner).forEach(Executable::trim);
  }

  void retire() {
    cache.removeAllOf(owner);
  }
}
