package dev.millrace.compiler.pass.linalg;

import static dev.millrace.compiler.pass.Rewrites.optimizing;

import dev.millrace.hlo.Opcode;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The arguments include singular matrices, ties between pivots, NaN and the infinities. */
class SmallMatrixExpansionTest {
  private static final String MATRICES =
      """
      a = f32[40,3,3] parameter(0)
      wide = f32[40,3,5] parameter(1)
      tall = f32[40,5,3] parameter(2)
      lone = f64[4,4] parameter(3)
      positive = f32[40,3,3] dot(wide, wide), lhs_batch_dims={0}, rhs_batch_dims={0},
        lhs_contracting_dims={2}, rhs_contracting_dims={2}
      ROOT r =
      """;

  @ParameterizedTest
  @ValueSource(
      strings = {
        "f32[40,3,3] cholesky(positive), lower=true",
        "f32[40,3,3] cholesky(a), lower=false",
        "(f32[40,3,3], s32[40]) custom-call(a), custom_call_target=\"cusolver_potrf_ffi\", backend_config={lower = true}",
        "(f32[40,3,3], s32[40]) custom-call(positive), custom_call_target=\"lapack_spotrf_ffi\", backend_config={uplo = 85}",
        "(f32[40,3,5], s32[40,3], s32[40]) custom-call(wide), custom_call_target=\"lapack_sgetrf_ffi\"",
        "(f32[40,5,3], s32[40,3], s32[40]) custom-call(tall), custom_call_target=\"lapack_sgetrf_ffi\"",
        "(f64[4,4], s32[4], s32[]) custom-call(lone), custom_call_target=\"lapack_dgetrf_ffi\"",
        "f32[40,3,5] triangular-solve(a, wide), left_side=true, lower=true",
        "f32[40,3,5] triangular-solve(a, wide), left_side=true, lower=false, transpose_a=ADJOINT",
        "f32[40,3,5] triangular-solve(a, wide), left_side=true, lower=false, unit_diagonal=true",
        "f32[40,5,3] triangular-solve(a, tall), left_side=false, lower=true",
        "f32[40,5,3] custom-call(a, tall), custom_call_target=\"lapack_strsm_ffi\","
            + " backend_config={side = 82, uplo = 76, diag = 78, trans_x = 84}"
      })
  void theValuesAreTheEvaluators(String instruction) {
    optimizing(MATRICES + instruction)
        .hasNo(Opcode.CHOLESKY, Opcode.TRIANGULAR_SOLVE, Opcode.CUSTOM_CALL);
  }

  @Test
  void complexMatricesStay() {
    optimizing("a = c64[2,2] parameter(0)  r = c64[2,2] cholesky(a), lower=true")
        .has(1, Opcode.CHOLESKY);
  }
}
