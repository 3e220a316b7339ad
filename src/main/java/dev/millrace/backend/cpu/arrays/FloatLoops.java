package dev.millrace.backend.cpu.arrays;

import dev.millrace.backend.cpu.arrays.ArrayLoops.ArrayLoop;
import dev.millrace.compiler.kernel.Op;
import org.jspecify.annotations.Nullable;

/** The array loops on floats. Each is a method of its own, simple enough to be vectorized. */
final class FloatLoops {
  private FloatLoops() {}

  static @Nullable ArrayLoop<float[], float[]> arithmetic(Op op) {
    return switch (op) {
      case ADD ->
          (r, x, y, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = x[i] + y[i];
            }
          };
      case SUBTRACT ->
          (r, x, y, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = x[i] - y[i];
            }
          };
      case MULTIPLY ->
          (r, x, y, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = x[i] * y[i];
            }
          };
      case NEGATE ->
          (r, x, _, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = -x[i];
            }
          };
      case ABS ->
          (r, x, _, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = Math.abs(x[i]);
            }
          };
      case MINIMUM ->
          (r, x, y, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = Math.min(x[i], y[i]);
            }
          };
      case MAXIMUM ->
          (r, x, y, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = Math.max(x[i], y[i]);
            }
          };
      case DIVIDE ->
          (r, x, y, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = x[i] / y[i];
            }
          };
      case FUSED_MULTIPLY_ADD ->
          (r, x, y, z, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = Math.fma(x[i], y[i], z[i]);
            }
          };
      case SQRT ->
          (r, x, _, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = (float) Math.sqrt(x[i]);
            }
          };
      case FLOOR ->
          (r, x, _, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = (float) Math.floor(x[i]);
            }
          };
      case CEIL ->
          (r, x, _, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = (float) Math.ceil(x[i]);
            }
          };
      case ROUND_EVEN ->
          (r, x, _, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = (float) Math.rint(x[i]);
            }
          };
      case TRUNCATE ->
          (r, x, _, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = Math.copySign((float) Math.floor(Math.abs(x[i])), x[i]);
            }
          };
      default -> null;
    };
  }

  static @Nullable ArrayLoop<int[], float[]> comparison(Op op) {
    return switch (op) {
      case EQUAL ->
          (r, x, y, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = x[i] == y[i] ? 1 : 0;
            }
          };
      case NOT_EQUAL ->
          (r, x, y, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = x[i] != y[i] ? 1 : 0;
            }
          };
      case LESS ->
          (r, x, y, _, n) -> {
            for (int i = 0; i < n; i++) {
              // The JIT vectorizes no comparison, but these bits say that a difference is above
              // zero.
              int bits = Float.floatToRawIntBits(y[i] - x[i]);
              r[i] = (-bits & ~bits & (bits - 0x7F80_0001)) >>> 31;
            }
          };
      case LESS_EQUAL ->
          (r, x, y, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = x[i] <= y[i] ? 1 : 0;
            }
          };
      default -> null;
    };
  }
}
