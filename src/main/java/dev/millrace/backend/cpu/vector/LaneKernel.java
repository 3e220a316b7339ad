package dev.millrace.backend.cpu.vector;

/** An elementwise loop over lanes at addresses. It runs on to the end of the last vector. */
public interface LaneKernel {
  /** A mask is -1, or 0 for an operand that is one vector of equal lanes. */
  void run(long result, long x, int xMask, long y, int yMask, long z, int zMask, int lanes);
}
