package dev.millrace.backend.cuda;

import static jcuda.driver.JCudaDriver.cuMemFreeHost;
import static jcuda.driver.JCudaDriver.cuMemHostAlloc;
import static jcuda.driver.JCudaDriver.cuMemcpyHtoDAsync;
import static jcuda.driver.JCudaDriver.cuStreamCreate;
import static jcuda.driver.JCudaDriver.cuStreamDestroy;
import static jcuda.driver.JCudaDriver.cuStreamSynchronize;

import java.nio.ByteOrder;
import jcuda.Pointer;
import jcuda.driver.CUstream;
import jcuda.driver.CUstream_flags;

/**
 * Writes a GPU's cancel flags while kernels run. It copies from pinned memory on a stream of its
 * own, because a memset may be a kernel, and would wait for room among the others.
 */
final class FlagWriter {
  private final Context context;
  private final CUstream stream = new CUstream();

  /** The integers 0 and 1. */
  private final Pointer values = new Pointer();

  FlagWriter(Context context) {
    this.context = context;
  }

  /** Sets a new flag, and waits until kernels would see that. */
  void initialize(long address, boolean raised) {
    context.run(
        () -> {
          open();
          context.check(copy(address, raised), "cuMemcpyHtoDAsync");
          context.check(cuStreamSynchronize(stream), "cuStreamSynchronize");
        });
  }

  /** Neither waits nor throws. If it fails, the run stops after its kernel. */
  void raise(long address) {
    context.release("cuMemcpyHtoDAsync", () -> copy(address, true));
  }

  /** Waits until no write is on its way to a flag that is about to be freed. */
  void drain() {
    context.release("cuStreamSynchronize", () -> cuStreamSynchronize(stream));
  }

  synchronized void close() {
    if (Addresses.of(stream) != 0) {
      context.release("cuStreamDestroy", () -> cuStreamDestroy(stream));
    }
    if (Addresses.of(values) != 0) {
      context.release("cuMemFreeHost", () -> cuMemFreeHost(values));
    }
  }

  private synchronized void open() {
    if (Addresses.of(values) == 0) {
      context.check(cuMemHostAlloc(values, 2 * Integer.BYTES, 0), "cuMemHostAlloc");
      values.getByteBuffer(0, 2 * Integer.BYTES).order(ByteOrder.nativeOrder()).putInt(0).putInt(1);
    }
    if (Addresses.of(stream) == 0) {
      context.check(
          cuStreamCreate(stream, CUstream_flags.CU_STREAM_NON_BLOCKING), "cuStreamCreate");
    }
  }

  private int copy(long address, boolean raised) {
    Pointer value = values.withByteOffset(raised ? Integer.BYTES : 0);
    return cuMemcpyHtoDAsync(Addresses.onDevice(address), value, Integer.BYTES, stream);
  }
}
