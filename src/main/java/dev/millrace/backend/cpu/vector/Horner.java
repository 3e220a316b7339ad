package dev.millrace.backend.cpu.vector;

/** A polynomial in x whose leading coefficient is y, as a {@link LaneKernel} would compute it. */
interface Horner {
  void run(long result, long x, long y, int uniform, double[] further, int lanes);
}
