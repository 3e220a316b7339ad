package dev.millrace.server.api;

import dev.millrace.engine.Compilation;
import dev.millrace.engine.Executable;
import dev.millrace.server.http.Problem;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * What the program of a request turned out to be.
 *
 * @param version present if the request named a model
 * @param owned whether the caller may read the program
 */
record ResolvedProgram(Compilation compilation, Optional<Integer> version, boolean owned) {
  Executable executable() {
    return compilation.executable();
  }

  /** Runs {@code action}, and gives an error an excerpt of the program if the caller may see it. */
  <T> T quoting(Supplier<T> action) {
    return owned ? Problem.quoting(executable().program(), action) : action.get();
  }
}
