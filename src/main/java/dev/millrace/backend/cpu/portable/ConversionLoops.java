package dev.millrace.backend.cpu.portable;

import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.ValueType;
import org.jspecify.annotations.Nullable;

/** The array loops from one type of number to another. */
final class ConversionLoops {
  private ConversionLoops() {}

  static @Nullable TileStep step(Primitives site, ValueType source) {
    if (site.op() == Op.FROM_HALF) {
      return site.bind(
          (r, x, _, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = Float.float16ToFloat((short) x[i]);
            }
          },
          float[].class,
          int[].class);
    }
    if (site.op() == Op.TO_HALF) {
      return site.bind(
          (r, x, _, _, n) -> {
            for (int i = 0; i < n; i++) {
              r[i] = Short.toUnsignedInt(Float.floatToFloat16(x[i]));
            }
          },
          int[].class,
          float[].class);
    }
    return switch (source) {
      case BOOL, I32 -> fromInts(site);
      case I64 -> fromLongs(site);
      case F32 -> fromFloats(site);
      case F64 -> fromDoubles(site);
    };
  }

  private static @Nullable TileStep fromInts(Primitives site) {
    return switch (site.result().type()) {
      case I64 ->
          site.bind(
              (r, x, _, _, n) -> {
                for (int i = 0; i < n; i++) {
                  r[i] = x[i];
                }
              },
              long[].class,
              int[].class);
      case F32 ->
          site.bind(
              (r, x, _, _, n) -> {
                for (int i = 0; i < n; i++) {
                  r[i] = (float) x[i];
                }
              },
              float[].class,
              int[].class);
      case F64 ->
          site.bind(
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

  private static @Nullable TileStep fromLongs(Primitives site) {
    return switch (site.result().type()) {
      case I32 ->
          site.bind(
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

  private static @Nullable TileStep fromFloats(Primitives site) {
    return switch (site.result().type()) {
      case I32 ->
          site.bind(
              (r, x, _, _, n) -> {
                for (int i = 0; i < n; i++) {
                  r[i] = (int) x[i];
                }
              },
              int[].class,
              float[].class);
      case F64 ->
          site.bind(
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

  private static @Nullable TileStep fromDoubles(Primitives site) {
    return switch (site.result().type()) {
      case I32 ->
          site.bind(
              (r, x, _, _, n) -> {
                for (int i = 0; i < n; i++) {
                  r[i] = (int) x[i];
                }
              },
              int[].class,
              double[].class);
      case F32 ->
          site.bind(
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
