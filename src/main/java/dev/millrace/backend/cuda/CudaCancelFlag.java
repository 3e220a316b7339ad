package dev.millrace.backend.cuda;

import dev.millrace.device.CancelFlag;
import dev.millrace.device.DeviceBuffer;
import org.jspecify.annotations.Nullable;

/**
 * A flag that the host reads between launches. It gets a copy on the GPU only when a kernel that
 * may run for long asks for one.
 */
final class CudaCancelFlag implements CancelFlag {
  private final CudaDevice device;
  private final FlagWriter writer;
  private volatile boolean raised;
  private @Nullable DeviceBuffer onDevice;

  CudaCancelFlag(CudaDevice device, FlagWriter writer) {
    this.device = device;
    this.writer = writer;
  }

  @Override
  public synchronized long address() {
    if (onDevice == null) {
      DeviceBuffer flag = device.allocate(Integer.BYTES);
      try {
        writer.initialize(flag.address(), raised);
      } catch (RuntimeException e) {
        flag.close();
        throw e;
      }
      onDevice = flag;
    }
    return onDevice.address();
  }

  @Override
  public synchronized void raise() {
    raised = true;
    if (onDevice != null) {
      writer.raise(onDevice.address());
    }
  }

  @Override
  public boolean isRaised() {
    return raised;
  }

  @Override
  public synchronized void close() {
    if (onDevice != null) {
      writer.drain();
      onDevice.close();
      onDevice = null;
    }
  }
}
