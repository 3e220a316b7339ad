package dev.millrace.backend.cpu.arrays;

import static dev.millrace.backend.cpu.arrays.ArrayLoops.typed;

import dev.millrace.backend.cpu.arrays.ArrayLoops.Typed;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.ValueType;
import org.jspecify.annotations.Nullable;

/** The array loops from one type of number to another. */
final class ConversionLoops {
  private ConversionLoops() {}

  static @Nullable Typed<?, ?> of(Op op, ValueType source, ValueType result) {
    if (op == Op.FROM_HALF) {
      return typed(
          (r, x, _, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = Float.float16ToFloat((short) x[i]);
            }
          },
          float[].class,
          int[].class);
    }
    if (op == Op.TO_HALF) {
      return typed(
          (r, x, _, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = Short.toUnsignedInt(Float.floatToFloat16(x[i]));
            }
          },
          int[].class,
          float[].class);
    }
    return switch (source) {
      case BOOL, I32 -> fromInts(result);
      case I64 -> fromLongs(result);
      case F32 -> fromFloats(result);
      case F64 -> fromDoubles(result);
    };
  }

  private static @Nullable Typed<?, ?> fromInts(ValueType result) {
    return switch (result) {
      case I64 ->
          typed(
              (r, x, _, _, n) -> {
                for (int i = 0; i < n; i++) {
                  r[i] = x[i];
                }
              },
              long[].class,
              int[].class);
      case F32 ->
          typed(
              (r, x, _, _, n) -> {
                for (int i = 0; i < n; i++) {
                  r[i] = (float) x[i];
                }
              },
              float[].class,
              int[].class);
      case F64 ->
          typed(
              (r, x, _, _, n) -> {
                for (int i = 0; i < n; i++) {
                  r[i] = x[i];
                }
              },
              double[].class,
              int[].class);
      default -> null;
    };
  }

  private static @Nullable Typed<?, ?> fromLongs(ValueType result) {
    return switch (result) {
      case I32 ->
          typed(
              (r, x, _, _, n) -> {
                for (int i = 0; i < n; i++) {
                  r[i] = (int) x[i];
                }
              },
              int[].class,
              long[].class);
      default -> null;
    };
  }

  private static @Nullable Typed<?, ?> fromFloats(ValueType result) {
    return switch (result) {
      case I32 ->
          typed(
              (r, x, _, _, n) -> {
                for (int i = 0; i < n; i++) {
                  r[i] = (int) x[i];
                }
              },
              int[].class,
              float[].class);
      case F64 ->
          typed(
              (r, x, _, _, n) -> {
                for (int i = 0; i < n; i++) {
                  r[i] = x[i];
                }
              },
              double[].class,
              float[].class);
      default -> null;
    };
  }

  private static @Nullable Typed<?, ?> fromDoubles(ValueType result) {
    return switch (result) {
      case I32 ->
          typed(
              (r, x, _, _, n) -> {
                for (int i = 0; i < n; i++) {
                  r[i] = (int) x[i];
                }
              },
              int[].class,
              double[].class);
      case F32 ->
          typed(
              (r, x, _, _, n) -> {
                for (int i = 0; i < n; i++) {
                  r[i] = (float) x[i];
                }
              },
              float[].class,
              double[].class);
      default -> null;
    };
  }
}
