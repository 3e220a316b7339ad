package dev.millrace.backend.cpu.gemm.portable;

import static dev.millrace.backend.cpu.vector.Species.FLOATS;
import static dev.millrace.backend.cpu.vector.Species.ORDER;
import static dev.millrace.device.host.RawMemory.ALL;

import dev.millrace.backend.cpu.gemm.TransformShape;
import dev.millrace.backend.cpu.vector.Species;
import java.util.Arrays;
import jdk.incubator.vector.FloatVector;

/** Combines six vectors at a time. A smaller tile has zeros for the coefficients that it lacks. */
final class VectorTransform extends LineTransform {
  private static final int LANES = FLOATS.length();

  /** Each fills a vector, which a multiplication then reads without a broadcast. */
  private final float[] coefficients;

  private final int rows;

  VectorTransform(TransformShape shape) {
    super(shape);
    rows = shape.to();
    coefficients = new float[rows * MAX_SIDE * LANES];
    for (int row = 0; row < rows; row++) {
      for (int column = 0; column < shape.from(); column++) {
        int at = (row * MAX_SIDE + column) * LANES;
        Arrays.fill(coefficients, at, at + LANES, (float) shape.coefficient(row, column));
      }
    }
  }

  @Override
  boolean combine(long[] sources, long[] targets, long bytes) {
    FloatVector zero = FloatVector.zero(FLOATS);
    FloatVector check = zero;
    for (int row = 0; row < rows; row++) {
      int first = row * MAX_SIDE * LANES;
      FloatVector k0 = FloatVector.fromArray(FLOATS, coefficients, first);
      FloatVector k1 = FloatVector.fromArray(FLOATS, coefficients, first + LANES);
      FloatVector k2 = FloatVector.fromArray(FLOATS, coefficients, first + 2 * LANES);
      FloatVector k3 = FloatVector.fromArray(FLOATS, coefficients, first + 3 * LANES);
      FloatVector k4 = FloatVector.fromArray(FLOATS, coefficients, first + 4 * LANES);
      FloatVector k5 = FloatVector.fromArray(FLOATS, coefficients, first + 5 * LANES);
      long at = 0;
      do {
        FloatVector sum =
            k0.mul(FloatVector.fromMemorySegment(FLOATS, ALL, sources[0] + at, ORDER));
        sum = k1.fma(FloatVector.fromMemorySegment(FLOATS, ALL, sources[1] + at, ORDER), sum);
        sum = k2.fma(FloatVector.fromMemorySegment(FLOATS, ALL, sources[2] + at, ORDER), sum);
        sum = k3.fma(FloatVector.fromMemorySegment(FLOATS, ALL, sources[3] + at, ORDER), sum);
        sum = k4.fma(FloatVector.fromMemorySegment(FLOATS, ALL, sources[4] + at, ORDER), sum);
        sum = k5.fma(FloatVector.fromMemorySegment(FLOATS, ALL, sources[5] + at, ORDER), sum);
        sum.intoMemorySegment(ALL, targets[row] + at, ORDER);
        check = sum.fma(zero, check);
        at += Species.BYTES;
      } while (at != bytes);
    }
    return check.eq(zero).allTrue();
  }
}
