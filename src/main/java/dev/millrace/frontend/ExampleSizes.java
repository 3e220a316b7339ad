package dev.millrace.frontend;

import dev.millrace.hlo.HloModule;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.Signature;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.function.Function;

/**
 * Converts a program with symbolic sizes once when it is read, so that what cannot run is refused
 * then, and not at its first call. Its constraints are code, so sizes that meet them are guessed.
 */
final class ExampleSizes {
  private static final List<Long> SIZES =
      List.of(2L, 3L, 1L, 4L, 8L, 16L, 32L, 60L, 64L, 128L, 256L, 512L, 1024L, 4096L);
  private static final int UNEQUAL_GUESSES = 50;

  private ExampleSizes() {}

  /** Absent if no guess was right. */
  static Optional<HloModule> convert(
      Signature signature, Function<List<Shape>, HloModule> specializer) {
    List<String> variables = signature.variables();
    int guesses = SIZES.size() + (variables.size() > 1 ? UNEQUAL_GUESSES : 0);
    Random random = new Random(0);
    String lastFault = "";
    for (int guess = 0; guess < guesses; guess++) {
      Map<String, Long> sizes = new HashMap<>();
      for (String variable : variables) {
        sizes.put(variable, SIZES.get(guess < SIZES.size() ? guess : random.nextInt(SIZES.size())));
      }
      try {
        return Optional.of(specializer.apply(signature.argumentShapes(Map.of(), sizes)));
      } catch (MillraceException e) {
        // A fault that reads the same at two sizes is the program's own.
        boolean repeated = guess < SIZES.size() && lastFault.equals(e.getMessage());
        if (!mayBeDueToSizes(e.fault()) || (repeated && e.fault() != Fault.INVALID_ARGUMENT)) {
          throw e;
        }
        lastFault = String.valueOf(e.getMessage());
      }
    }
    return Optional.empty();
  }

  private static boolean mayBeDueToSizes(Fault fault) {
    return fault == Fault.INVALID_ARGUMENT
        || fault == Fault.HLO_INVALID
        || fault == Fault.TOO_LARGE;
  }
}
