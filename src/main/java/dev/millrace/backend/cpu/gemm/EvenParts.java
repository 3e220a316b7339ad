package dev.millrace.backend.cpu.gemm;

import static java.lang.Math.ceilDiv;

/** Arithmetic on equal parts. */
public final class EvenParts {
  private EvenParts() {}

  /** The size of each part when a whole is cut into as few equal parts of at most {@code most}. */
  public static long evenShare(long whole, long most) {
    return ceilDiv(whole, ceilDiv(whole, most));
  }
}
