package dev.millrace.backend.cpu.arrays;

import dev.millrace.backend.cpu.arrays.ArrayLoops.ArrayLoop;
import dev.millrace.compiler.kernel.Op;
import org.jspecify.annotations.Nullable;

/**
 * The array loops on 32-bit integers. Each is a method of its own, simple enough to be vectorized.
 */
final class IntLoops {
  private IntLoops() {}

  static @Nullable ArrayLoop<int[], int[]> arithmetic(Op op, boolean countIsUniform) {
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
      case AND ->
          (r, x, y, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = x[i] & y[i];
            }
          };
      case OR ->
          (r, x, y, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = x[i] | y[i];
            }
          };
      case XOR ->
          (r, x, y, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = x[i] ^ y[i];
            }
          };
      case NOT ->
          (r, x, _, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = ~x[i];
            }
          };
      case SHIFT_LEFT, SHIFT_RIGHT, SHIFT_RIGHT_UNSIGNED ->
          countIsUniform ? uniformShift(op) : null;
      default -> null;
    };
  }

  static @Nullable ArrayLoop<int[], int[]> logic(Op op) {
    return op == Op.NOT
        ? (r, x, _, _, n) -> {
          for (int i = 0; i < n; i++) {
            r[i] = x[i] ^ 1;
          }
        }
        : arithmetic(op, false);
  }

  static @Nullable ArrayLoop<int[], int[]> comparison(Op op) {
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
      case LESS_UNSIGNED ->
          (r, x, y, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = Integer.compareUnsigned(x[i], y[i]) < 0 ? 1 : 0;
            }
          };
      default -> null;
    };
  }

  private static @Nullable ArrayLoop<int[], int[]> uniformShift(Op op) {
    return switch (op) {
      case SHIFT_LEFT ->
          (r, x, y, _, n) -> {
            int count = y[0];
            int kept = Integer.compareUnsigned(y[0], Integer.SIZE) < 0 ? -1 : 0;
            for (int i = 0; i < n; i++) {
              r[i] = (x[i] << count) & kept;
            }
          };
      case SHIFT_RIGHT_UNSIGNED ->
          (r, x, y, _, n) -> {
            int count = y[0];
            int kept = Integer.compareUnsigned(y[0], Integer.SIZE) < 0 ? -1 : 0;
            for (int i = 0; i < n; i++) {
              r[i] = (x[i] >>> count) & kept;
            }
          };
      case SHIFT_RIGHT ->
          (r, x, y, _, n) -> {
            int count = Integer.compareUnsigned(y[0], Integer.SIZE) < 0 ? y[0] : Integer.SIZE - 1;
            for (int i = 0; i < n; i++) {
              r[i] = x[i] >> count;
            }
          };
      default -> null;
    };
  }
}
