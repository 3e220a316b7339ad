package dev.millrace.backend.cpu.gemm.portable;

import static dev.millrace.device.host.RawMemory.ALL;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import dev.millrace.backend.cpu.gemm.TransformShape;

/** The scalar twin of {@link VectorTransform}. */
final class ArrayTransform extends LineTransform {
  private final float[][] coefficients;

  ArrayTransform(TransformShape shape) {
    super(shape);
    coefficients = new float[shape.to()][shape.from()];
    for (int row = 0; row < shape.to(); row++) {
      for (int column = 0; column < shape.from(); column++) {
        coefficients[row][column] = (float) shape.coefficient(row, column);
      }
    }
  }

  @Override
  boolean combine(long[] sources, long[] targets, long bytes) {
    boolean finite = true;
    for (int row = 0; row < coefficients.length; row++) {
      float[] factors = coefficients[row];
      for (long at = 0; at < bytes; at += Float.BYTES) {
        float sum = 0;
        for (int i = 0; i < factors.length; i++) {
          sum += factors[i] * ALL.get(JAVA_FLOAT_UNALIGNED, sources[i] + at);
        }
        ALL.set(JAVA_FLOAT_UNALIGNED, targets[row] + at, sum);
        finite &= Float.isFinite(sum);
      }
    }
    return finite;
  }
}
