package dev.millrace.backend.cuda;

import static jcuda.driver.JCudaDriver.cuCtxSetCurrent;
import static jcuda.driver.JCudaDriver.cuDeviceGetAttribute;
import static jcuda.driver.JCudaDriver.cuDevicePrimaryCtxRelease;
import static jcuda.driver.JCudaDriver.cuDevicePrimaryCtxRetain;

import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import io.github.resilience4j.circuitbreaker.CircuitBreaker;
import java.util.Optional;
import java.util.function.IntSupplier;
import java.util.function.Supplier;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdevice;
import jcuda.driver.CUdevice_attribute;
import jcuda.driver.CUresult;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A GPU's primary context, through which every driver call goes. An error that loses the context
 * opens its circuit breaker for good, since only a new process can have the GPU back.
 */
final class Context {
  private static final Logger log = LoggerFactory.getLogger(Context.class);

  private final String id;
  private final CUdevice device;
  private final CUcontext handle = new CUcontext();
  private final CircuitBreaker breaker;
  private volatile @Nullable MillraceException loss;

  Context(String id, CUdevice device) {
    this.id = id;
    this.device = device;
    this.breaker = CircuitBreaker.ofDefaults(id);
    check(cuDevicePrimaryCtxRetain(handle, device), "cuDevicePrimaryCtxRetain");
  }

  /** The compute capability as NVRTC spells it, such as 90. */
  static int architecture(CUdevice device) {
    int[] major = {0};
    int[] minor = {0};
    cuDeviceGetAttribute(
        major, CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    cuDeviceGetAttribute(
        minor, CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    return major[0] * 10 + minor[0];
  }

  String id() {
    return id;
  }

  CUdevice device() {
    return device;
  }

  CUcontext handle() {
    return handle;
  }

  /** Runs driver calls with this context current, unless it is lost. */
  <T> T call(Supplier<T> work) {
    if (!breaker.tryAcquirePermission()) {
      throw failure().orElseThrow();
    }
    return PlatformThreads.call(
        () -> {
          check(cuCtxSetCurrent(handle), "cuCtxSetCurrent");
          return work.get();
        });
  }

  void run(Runnable work) {
    Boolean _ =
        call(
            () -> {
              work.run();
              return true;
            });
  }

  /** Gives something back to the driver. That cannot fail in a way that the caller could mend. */
  void release(String function, IntSupplier release) {
    try {
      run(() -> check(release.getAsInt(), function));
    } catch (MillraceException e) {
      if (loss == null) {
        log.warn(e.getMessage());
      }
    }
  }

  /** Throws unless a driver function succeeded. */
  void check(int status, String function) {
    if (status == CUresult.CUDA_SUCCESS) {
      return;
    }
    if (status == CUresult.CUDA_ERROR_OUT_OF_MEMORY) {
      throw new MillraceException(Fault.BUSY, id + " is out of memory in " + function);
    }
    StickyError.of(status).ifPresent(error -> lose(error.symbol() + " in " + function));
    String cause = "%s (%d) in %s".formatted(CUresult.stringFor(status), status, function);
    throw failure().orElse(new MillraceException(Fault.DEVICE_FAILED, id + " failed: " + cause));
  }

  Optional<MillraceException> failure() {
    return Optional.ofNullable(loss)
        .map(first -> new MillraceException(first.fault(), String.valueOf(first.getMessage())));
  }

  void close() {
    cuDevicePrimaryCtxRelease(device);
  }

  private synchronized void lose(String cause) {
    if (loss == null) {
      String message = id + " is out of service until the process restarts, after " + cause;
      loss = new MillraceException(Fault.DEVICE_FAILED, message);
      breaker.transitionToForcedOpenState();
      log.error(message);
    }
  }
}
