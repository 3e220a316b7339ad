package dev.millrace.hlo;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The {@code custom-call} targets that stay calls once a module is read. In a name, {@code ?}
 * stands for LAPACK's type letter: s, d, c or z.
 */
public enum CustomCallTarget {
  /** Annotations, whose value is their operand. */
  IDENTITY(
      "Sharding",
      "LayoutConstraint",
      "annotate_device_placement",
      "MoveToHost",
      "MoveToDevice",
      "xla.sdy.FuncResultSharding",
      "xla.sdy.PropagationBarrier"),
  /** An annotation that gives the empty tuple. */
  SHARDING_GROUP("xla.sdy.ShardingGroup"),
  /** The start of a {@code shard_map}: each device takes its part of each operand. */
  TO_SHARDS("xla.sdy.GlobalToLocalShape", "SPMDFullToShardShape"),
  /** Its end, where the parts are joined. */
  FROM_SHARDS("xla.sdy.LocalToGlobalShape", "SPMDShardToFullShape"),
  /** An array whose values are left open. Here they are zeros. */
  ALLOCATE("AllocateBuffer"),
  /** See {@link Callback}. */
  PYTHON_CALLBACK(
      "xla_ffi_python_cpu_callback",
      "xla_ffi_python_gpu_callback",
      "xla_ffi_partitioned_python_cpu_callback",
      "xla_ffi_partitioned_python_gpu_callback",
      "xla_python_cpu_callback",
      "xla_python_gpu_callback"),
  TOP_K("TopK", "__gpu$TopK"),
  /** Computed exactly, which meets any recall target. */
  APPROX_TOP_K("ApproxTopK"),
  THREE_FRY("cu_threefry2x32_ffi"),
  LU("lapack_?getrf_ffi", "cusolver_getrf_ffi"),
  /** XLA's own form: pivots from zero, and their permutation. */
  PERMUTED_LU("LuDecomposition"),
  PIVOTS_TO_PERMUTATION("cu_lu_pivots_to_permutation"),
  CHOLESKY("lapack_?potrf_ffi", "cusolver_potrf_ffi"),
  CHOLESKY_UPDATE("cu_cholesky_update_ffi"),
  QR("lapack_?geqrf_ffi", "cusolver_geqrf_ffi", "Qr"),
  PIVOTED_QR("lapack_?geqp3_ffi", "cuhybrid_geqp3"),
  HOUSEHOLDER_PRODUCT(
      "lapack_?orgqr_ffi",
      "lapack_?ungqr_ffi",
      "cusolver_orgqr_ffi",
      "ProductOfElementaryHouseholderReflectors"),
  HOUSEHOLDER_MULTIPLY("lapack_?ormqr_ffi", "lapack_?unmqr_ffi", "cusolver_ormqr_ffi"),
  HESSENBERG("lapack_?gehrd_ffi"),
  TRIDIAGONAL("lapack_?sytrd_ffi", "lapack_?hetrd_ffi", "cusolver_sytrd_ffi"),
  TRIDIAGONAL_SOLVE("lapack_?gtsv_ffi", "cusparse_gtsv2_ffi"),
  HERMITIAN_EIGEN("lapack_?syevd_ffi", "lapack_?heevd_ffi", "cusolver_syevd_ffi"),
  /** XLA's own form, with no status. */
  JACOBI_EIGEN("Eigh"),
  EIGEN("lapack_?geev_ffi", "cuhybrid_eig_real", "cuhybrid_eig_comp"),
  /** For a real matrix, the vectors of a conjugate pair are a real and an imaginary column. */
  PACKED_EIGEN("cusolver_geev_ffi"),
  SCHUR("lapack_?gees_ffi"),
  SVD("lapack_?gesdd_ffi", "lapack_?gesvd_ffi", "cusolver_gesvd_ffi"),
  JACOBI_SVD("cusolver_gesvdj_ffi", "cusolver_gesvdp_ffi"),
  TRIANGULAR_SOLVE("lapack_?trsm_ffi");

  private static final Map<String, CustomCallTarget> BY_NAME =
      Arrays.stream(values())
          .flatMap(target -> target.names().stream().map(name -> Map.entry(name, target)))
          .collect(Collectors.toUnmodifiableMap(Map.Entry::getKey, Map.Entry::getValue));

  // Joined by spaces: an enum's fields must be immutable types.
  private final String patterns;

  CustomCallTarget(String... patterns) {
    this.patterns = String.join(" ", patterns);
  }

  /** The target that {@code name} spells. ROCm's are CUDA's, with {@code hip} for {@code cu}. */
  public static Optional<CustomCallTarget> named(String name) {
    return Optional.ofNullable(
        BY_NAME.get(name.startsWith("hip") ? "cu" + name.substring(3) : name));
  }

  /** The target of a verified custom call. */
  public static CustomCallTarget of(Instruction call) {
    return named(call.attributes(Attributes.CustomCall.class).target()).orElseThrow();
  }

  public boolean bordersShards() {
    return this == TO_SHARDS || this == FROM_SHARDS;
  }

  /** Every spelling of this target. */
  public List<String> names() {
    return Arrays.stream(patterns.split(" ", -1)).flatMap(CustomCallTarget::forEachType).toList();
  }

  /** The names that a pattern stands for. */
  public static Stream<String> forEachType(String pattern) {
    return "sdcz".chars().mapToObj(type -> pattern.replace('?', (char) type)).distinct();
  }

  /**
   * Checks a call's operands, result and configuration.
   *
   * @throws dev.millrace.tensor.MillraceException if they do not fit this target
   */
  public void check(Instruction call) {
    CustomCallSignature.check(this, call);
  }
}
