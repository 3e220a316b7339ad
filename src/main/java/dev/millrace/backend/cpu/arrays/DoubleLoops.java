package dev.millrace.backend.cpu.arrays;

import dev.millrace.backend.cpu.arrays.ArrayLoops.ArrayLoop;
import dev.millrace.compiler.kernel.Op;
import org.jspecify.annotations.Nullable;

/** The array loops on doubles. Each is a method of its own, simple enough to be vectorized. */
final class DoubleLoops {
  private DoubleLoops() {}

  static @Nullable ArrayLoop<double[], double[]> arithmetic(Op op) {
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
              r[i] = Math.sqrt(x[i]);
            }
          };
      case FLOOR ->
          (r, x, _, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = Math.floor(x[i]);
            }
          };
      case CEIL ->
          (r, x, _, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = Math.ceil(x[i]);
            }
          };
      case ROUND_EVEN ->
          (r, x, _, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = Math.rint(x[i]);
            }
          };
      case TRUNCATE ->
          (r, x, _, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = Math.copySign(Math.floor(Math.abs(x[i])), x[i]);
            }
          };
      default -> null;
    };
  }

  static @Nullable ArrayLoop<int[], double[]> comparison(Op op) {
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
              r[i] = x[i] < y[i] ? 1 : 0;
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
