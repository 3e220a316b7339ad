package dev.millrace.compiler.pass.linalg;

/**
 * How elimination is cut up. A few stages of shrinking size are written out, and update each other
 * by large products. A stage is a loop over strips, and a strip a loop over its rows or columns, so
 * the code stays small at any size.
 *
 * @param stage the most rows or columns in a stage
 */
record Strips(long stage) {
  static final int STRIP = 16;

  private static final int SMALLEST_STAGE = 128;
  private static final int MAX_STAGES = 8;

  static Strips of(long steps) {
    return new Strips(Math.max(SMALLEST_STAGE, Math.ceilDiv(steps, MAX_STAGES * STRIP) * STRIP));
  }

  /** How many of the remaining steps the next stage takes: whole strips, or what is left of one. */
  long next(long steps) {
    return steps <= STRIP ? steps : Math.min(stage, steps - steps % STRIP);
  }
}
