package dev.millrace.engine;

import dev.millrace.backend.cpu.CpuBackend;
import dev.millrace.compiler.plan.Target;
import dev.millrace.device.Arguments;
import dev.millrace.device.CancelFlag;
import dev.millrace.device.Device;
import dev.millrace.device.DeviceBuffer;
import dev.millrace.device.Event;
import dev.millrace.device.Kernel;
import dev.millrace.device.MemoryBudget;
import dev.millrace.device.Platform;
import dev.millrace.device.PlatformSettings;
import dev.millrace.device.Stream;
import dev.millrace.device.host.HostKernel;
import dev.millrace.device.host.HostPlatform;
import dev.millrace.runtime.Backend;
import dev.millrace.runtime.GeneratedCode;
import dev.millrace.runtime.Region;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * The real CPU back end, on poisoned memory between guard pages, with places where a test can hold
 * work up or make it fail. The hooks run in the stream, so one that throws breaks it.
 */
final class ObservedBackend implements Backend {
  interface Hook {
    void run(String device);
  }

  private final Backend cpu = new CpuBackend();
  final AtomicInteger compilations = new AtomicInteger();
  final AtomicInteger openPrograms = new AtomicInteger();
  final Map<String, MillraceException> lostDevices = new ConcurrentHashMap<>();
  volatile Runnable beforeCompile = () -> {};
  volatile Hook beforeKernel = _ -> {};
  volatile Hook beforeUpload = _ -> {};
  volatile Hook beforeDownload = _ -> {};

  static MillraceException fault() {
    return new MillraceException(Fault.DEVICE_FAILED, "injected fault");
  }

  @Override
  public String name() {
    return cpu.name();
  }

  @Override
  public Target target() {
    return cpu.target();
  }

  @Override
  public Platform open(PlatformSettings settings) {
    Platform real = cpu.open(settings);
    Platform guarded = new HostPlatform(name(), settings, true);
    List<Device> devices = guarded.devices().stream().<Device>map(ObservedDevice::new).toList();
    return new Platform() {
      @Override
      public List<Device> devices() {
        return devices;
      }

      @Override
      public void close() {
        guarded.close();
        real.close();
      }
    };
  }

  @Override
  public GeneratedCode compile(List<Region> regions) {
    compilations.incrementAndGet();
    beforeCompile.run();
    GeneratedCode program = cpu.compile(regions);
    openPrograms.incrementAndGet();
    return new GeneratedCode() {
      @Override
      public List<Kernel> load(Device device) {
        return program.load(device).stream().map(kernel -> observed(kernel, device)).toList();
      }

      @Override
      public long workspaceBytes() {
        return program.workspaceBytes();
      }

      @Override
      public void close() {
        program.close();
        openPrograms.decrementAndGet();
      }
    };
  }

  @Override
  public String code(List<Region> regions) {
    return cpu.code(regions);
  }

  private Kernel observed(Kernel kernel, Device device) {
    return (HostKernel)
        arguments -> {
          beforeKernel.run(device.id());
          ((HostKernel) kernel).run(arguments);
        };
  }

  private final class ObservedDevice implements Device {
    private final Device real;

    ObservedDevice(Device real) {
      this.real = real;
    }

    @Override
    public String id() {
      return real.id();
    }

    @Override
    public DeviceBuffer allocate(long bytes) {
      return real.allocate(bytes);
    }

    @Override
    public MemoryBudget memory() {
      return real.memory();
    }

    @Override
    public Stream newStream() {
      return new ObservedStream(real.newStream(), id());
    }

    @Override
    public CancelFlag newCancelFlag() {
      return real.newCancelFlag();
    }

    @Override
    public Optional<MillraceException> failure() {
      return Optional.ofNullable(lostDevices.get(id()));
    }
  }

  /** A stream that waits for one of these runs the hook in its turn. */
  private record HookEvent(Hook hook, String device) implements Event {
    @Override
    public boolean isDone() {
      return true;
    }

    @Override
    public void await() {
      hook.run(device);
    }

    @Override
    public void close() {}
  }

  private final class ObservedStream implements Stream {
    private final Stream real;
    private final String device;

    ObservedStream(Stream real, String device) {
      this.real = real;
      this.device = device;
    }

    @Override
    public void copyToDevice(MemorySegment from, DeviceBuffer to, long toOffset) {
      real.waitFor(new HookEvent(beforeUpload, device));
      real.copyToDevice(from, to, toOffset);
    }

    @Override
    public void copyToHost(DeviceBuffer from, long fromOffset, MemorySegment to) {
      real.waitFor(new HookEvent(beforeDownload, device));
      real.copyToHost(from, fromOffset, to);
    }

    @Override
    public void copy(
        DeviceBuffer from, long fromOffset, DeviceBuffer to, long toOffset, long bytes) {
      real.copy(from, fromOffset, to, toOffset, bytes);
    }

    @Override
    public void clear(DeviceBuffer buffer, long offset, long bytes) {
      real.clear(buffer, offset, bytes);
    }

    @Override
    public void launch(Kernel kernel, Arguments arguments) {
      real.launch(kernel, arguments);
    }

    @Override
    public Event record() {
      return real.record();
    }

    @Override
    public void waitFor(Event event) {
      real.waitFor(event);
    }

    @Override
    public void synchronize() {
      real.synchronize();
    }

    @Override
    public boolean ok() {
      return real.ok();
    }

    @Override
    public void close() {
      real.close();
    }
  }
}
