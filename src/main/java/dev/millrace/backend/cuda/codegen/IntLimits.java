package dev.millrace.backend.cuda.codegen;

import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;

/** The sizes that CUDA and cuBLAS take only as an {@code int}. */
final class IntLimits {
  private IntLimits() {}

  static int narrow(long size, String what) {
    if (size > Integer.MAX_VALUE) {
      throw new MillraceException(
          Fault.TOO_LARGE,
          "%s has size %d, and the limit on cuda is %d".formatted(what, size, Integer.MAX_VALUE));
    }
    return (int) size;
  }
}
