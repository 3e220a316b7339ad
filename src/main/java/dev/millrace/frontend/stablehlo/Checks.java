package dev.millrace.frontend.stablehlo;

import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;

/** Refusals. {@link Importer} adds the name and the place of the operation that they concern. */
final class Checks {
  private static final int LONGEST_QUOTE = 100;

  private Checks() {}

  static void require(boolean holds, String message) {
    if (!holds) {
      throw invalid(message);
    }
  }

  static MillraceException invalid(String message) {
    return new MillraceException(Fault.HLO_INVALID, message);
  }

  static MillraceException unsupported(String message) {
    return new MillraceException(Fault.UNSUPPORTED, message);
  }

  static String quote(String name) {
    return "'"
        + (name.length() > LONGEST_QUOTE ? name.substring(0, LONGEST_QUOTE) + "..." : name)
        + "'";
  }
}
