package dev.millrace.backend.cuda;

import static jcuda.driver.JCudaDriver.cuEventCreate;
import static jcuda.driver.JCudaDriver.cuEventRecord;
import static jcuda.driver.JCudaDriver.cuMemcpyDtoDAsync;
import static jcuda.driver.JCudaDriver.cuMemcpyPeerAsync;
import static jcuda.driver.JCudaDriver.cuMemsetD8Async;

import dev.millrace.device.Arguments;
import dev.millrace.device.DeviceBuffer;
import dev.millrace.device.Event;
import dev.millrace.device.Kernel;
import dev.millrace.device.Stream;
import dev.millrace.tensor.MillraceException;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicBoolean;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUevent;
import jcuda.driver.CUevent_flags;
import org.jspecify.annotations.Nullable;

/**
 * A {@link Queue} that several threads may use, and that stops at its first failure. A launch that
 * branches on a value, or that is long, returns only when most of its work is done: the calling
 * thread is what steers it.
 */
final class CudaStream implements Stream {
  private final Context context;
  private final Queue queue;
  private volatile @Nullable RuntimeException failure;

  /** The context must be current. */
  CudaStream(Context context, Cublas cublas) {
    this.context = context;
    this.queue = new Queue(context, cublas);
  }

  @Override
  public void copyToDevice(MemorySegment from, DeviceBuffer to, long toOffset) {
    if (from.byteSize() > 0) {
      submit(() -> queue.staging().upload(from, CudaBuffer.range(to, toOffset, from.byteSize())));
    }
  }

  @Override
  public void copyToHost(DeviceBuffer from, long fromOffset, MemorySegment to) {
    if (to.byteSize() > 0) {
      submit(() -> queue.staging().download(CudaBuffer.range(from, fromOffset, to.byteSize()), to));
    }
  }

  @Override
  public void copy(DeviceBuffer from, long fromOffset, DeviceBuffer to, long toOffset, long bytes) {
    if (bytes == 0) {
      return;
    }
    submit(
        () -> {
          CUdeviceptr source = CudaBuffer.range(from, fromOffset, bytes);
          CUdeviceptr target = CudaBuffer.range(to, toOffset, bytes);
          Context peer = ((CudaBuffer) from).device().context();
          if (peer.equals(context)) {
            context.check(
                cuMemcpyDtoDAsync(target, source, bytes, queue.stream()), "cuMemcpyDtoDAsync");
          } else {
            // A lost peer reports its own sticky error here, which is not this device's.
            int status =
                cuMemcpyPeerAsync(
                    target, context.handle(), source, peer.handle(), bytes, queue.stream());
            (peer.failure().isPresent() ? peer : context).check(status, "cuMemcpyPeerAsync");
          }
        });
  }

  @Override
  public void clear(DeviceBuffer buffer, long offset, long bytes) {
    if (bytes > 0) {
      submit(
          () ->
              context.check(
                  cuMemsetD8Async(
                      CudaBuffer.range(buffer, offset, bytes), (byte) 0, bytes, queue.stream()),
                  "cuMemsetD8Async"));
    }
  }

  @Override
  public void launch(Kernel kernel, Arguments arguments) {
    submit(() -> new CudaRegionRun((CudaCode.LoadedRegion) kernel, queue, arguments).run());
  }

  @Override
  public synchronized Event record() {
    CUevent event = new CUevent();
    submit(
        () -> {
          context.check(
              cuEventCreate(event, CUevent_flags.CU_EVENT_DISABLE_TIMING), "cuEventCreate");
          context.check(cuEventRecord(event, queue.stream()), "cuEventRecord");
        });
    RuntimeException failed = failure;
    return failed != null
        ? new CudaEvent.Failed(failed)
        : new CudaEvent.Recorded(context, event, queue.delivery(), new AtomicBoolean());
  }

  @Override
  public void waitFor(Event event) {
    submit(() -> ((CudaEvent) event).hold(context, queue.stream()));
  }

  @Override
  public synchronized void synchronize() {
    submit(queue::drain);
    RuntimeException failed = failure;
    if (failed != null) {
      throw failed;
    }
  }

  @Override
  public boolean ok() {
    return failure == null && context.failure().isEmpty();
  }

  @Override
  public synchronized void close() {
    queue.close();
  }

  private synchronized void submit(Runnable work) {
    if (failure != null) {
      return;
    }
    try {
      context.run(work);
    } catch (RuntimeException e) {
      failure = afterDraining(e);
    }
  }

  /** Earlier work must not touch memory once a failure shows, and may hold the real cause. */
  private RuntimeException afterDraining(RuntimeException first) {
    try {
      context.run(queue::drain);
      return first;
    } catch (MillraceException cause) {
      return cause;
    }
  }
}
