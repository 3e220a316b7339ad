package dev.millrace.backend.cpu.vector;

/** An elementwise loop over lanes at addresses. It runs on to the end of the last vector. */
public interface LaneKernel {
  /**
   * Ignores the operands that it has no use for.
   *
   * @param uniform a bit for each operand, from x up, that is one vector of equal lanes
   */
  void run(long result, long x, long y, long z, long w, int uniform, int lanes);

  /** Turns the offset of a lane into that of an operand's value. */
  static int mask(int uniform, int operand) {
    return ((uniform >> operand) & 1) - 1;
  }
}
