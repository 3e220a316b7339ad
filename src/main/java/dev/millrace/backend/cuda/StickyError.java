package dev.millrace.backend.cuda;

import java.util.Arrays;
import java.util.Optional;

/**
 * The driver's errors after which a context is lost: all for which {@code cuda.h} asks that the
 * process be relaunched, and those of broken hardware. JCuda does not know the newest.
 */
enum StickyError {
  ECC_UNCORRECTABLE(214),
  NVLINK_UNCORRECTABLE(220),
  CONTAINED(226),
  ILLEGAL_ADDRESS(700),
  LAUNCH_TIMEOUT(702),
  CONTEXT_IS_DESTROYED(709),
  ASSERT(710),
  HARDWARE_STACK_ERROR(714),
  ILLEGAL_INSTRUCTION(715),
  MISALIGNED_ADDRESS(716),
  INVALID_ADDRESS_SPACE(717),
  INVALID_PC(718),
  LAUNCH_FAILED(719),
  TENSOR_MEMORY_LEAK(721),
  MPS_CLIENT_TERMINATED(810),
  EXTERNAL_DEVICE(911),
  UNKNOWN(999);

  private final int status;

  StickyError(int status) {
    this.status = status;
  }

  static Optional<StickyError> of(int status) {
    return Arrays.stream(values()).filter(error -> error.status == status).findAny();
  }

  /** As {@code cuda.h} spells it. */
  String symbol() {
    return "CUDA_ERROR_" + name();
  }
}
