package dev.millrace.hlo;

import java.util.List;
import java.util.Locale;
import java.util.Optional;

/**
 * The least precision that a dot or convolution asks for: its strictest {@code operand_precision},
 * or else the class of its {@code algorithm}. A product may always be more precise than that.
 */
public enum Precision {
  DEFAULT,
  HIGH,
  HIGHEST,
  /** An algorithm that TF32 factors and an f32 sum satisfy. */
  TF32,
  /** An algorithm that takes more digits from its factors than TF32 has. */
  F32,
  /** The algorithm that multiplies and sums in f64. */
  F64;

  /** XLA's algorithms, in the order of their numbers. */
  public static final List<String> ALGORITHMS =
      List.of(
          "unset",
          "dot_any_f8_any_f8_f32",
          "dot_any_f8_any_f8_f32_fast_accum",
          "dot_f16_f16_f16",
          "dot_f16_f16_f32",
          "dot_bf16_bf16_bf16",
          "dot_bf16_bf16_f32",
          "dot_bf16_bf16_f32_x3",
          "dot_bf16_bf16_f32_x6",
          "dot_tf32_tf32_f32",
          "dot_tf32_tf32_f32_x3",
          "dot_f32_f32_f32",
          "dot_f64_f64_f64",
          "dot_bf16_bf16_f32_x9");

  /** The class of an algorithm, named as in HLO text or as in XLA's {@code PrecisionConfig}. */
  public static Optional<Precision> ofAlgorithm(String name) {
    String plain = name.toLowerCase(Locale.ROOT).replaceFirst("^alg_", "");
    return Optional.of(plain)
        .filter(ALGORITHMS::contains)
        .map(
            known ->
                switch (known) {
                  case "unset" -> DEFAULT;
                  case "dot_f32_f32_f32" -> F32;
                  case "dot_f64_f64_f64" -> F64;
                  // Those that end in a count add up several products to get more digits.
                  default -> known.matches(".*_x\\d") ? F32 : TF32;
                });
  }

  /** The algorithm that stands for this class, if it is one of algorithms. */
  public Optional<String> algorithm() {
    return switch (this) {
      case DEFAULT, HIGH, HIGHEST -> Optional.empty();
      case TF32 -> Optional.of("dot_tf32_tf32_f32");
      case F32 -> Optional.of("dot_f32_f32_f32");
      case F64 -> Optional.of("dot_f64_f64_f64");
    };
  }

  public boolean allowsTensorFloat32() {
    return this == DEFAULT || this == TF32;
  }

  /** The least precision that satisfies both. */
  public Precision and(Precision other) {
    Precision stricter = compareTo(other) >= 0 ? this : other;
    return stricter == TF32 && !(allowsTensorFloat32() && other.allowsTensorFloat32())
        ? F32
        : stricter;
  }
}
