package dev.millrace.backend.cuda;

import static jcuda.driver.JCudaDriver.cuDeviceGet;
import static jcuda.driver.JCudaDriver.cuDeviceGetCount;
import static jcuda.driver.JCudaDriver.cuDriverGetVersion;
import static jcuda.driver.JCudaDriver.cuInit;

import dev.millrace.device.Device;
import dev.millrace.device.Platform;
import dev.millrace.device.PlatformSettings;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import jcuda.driver.CUdevice;
import jcuda.driver.CUresult;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The GPUs that the driver shows, and the compiler for them. */
final class CudaPlatform implements Platform {
  private static final Logger log = LoggerFactory.getLogger(CudaPlatform.class);
  private static final int OLDEST_DRIVER = 12;
  private static final int OLDEST_ARCHITECTURE = 60;
  private static final long MAX_CACHED_BYTES = 512 << 20;

  private final List<CudaDevice> devices;
  private final Nvrtc nvrtc;
  private final Optional<CubinCache> cache;

  private CudaPlatform(List<CudaDevice> devices, Nvrtc nvrtc, Optional<CubinCache> cache) {
    this.devices = devices;
    this.nvrtc = nvrtc;
    this.cache = cache;
  }

  static CudaPlatform open(PlatformSettings settings) {
    if (NativeLibrary.open("libcuda.so.1").isEmpty()) {
      throw unavailable("no NVIDIA driver: libcuda.so.1 cannot be loaded");
    }
    return PlatformThreads.call(() -> openWithDriver(settings));
  }

  private static CudaPlatform openWithDriver(PlatformSettings settings) {
    int count = countDevices();
    int[] version = {0};
    require(cuDriverGetVersion(version));
    int major = version[0] / 1000;
    if (major < OLDEST_DRIVER) {
      throw unavailable("the NVIDIA driver is for CUDA " + major + "; 12 or later is needed");
    }
    List<CUdevice> gpus = IntStream.range(0, count).mapToObj(CudaPlatform::gpu).toList();
    List<Integer> architectures =
        gpus.stream().map(Context::architecture).filter(it -> it >= OLDEST_ARCHITECTURE).toList();
    Toolkit toolkit = new Toolkit(major);
    Nvrtc nvrtc = toolkit.nvrtc(architectures);
    List<Integer> served = architectures.stream().filter(nvrtc::supports).toList();
    Cublas cublas = new Cublas(toolkit.cublas(served), settings.tensorFloat32());
    List<CudaDevice> devices = new ArrayList<>();
    List<String> refusals = new ArrayList<>();
    for (int ordinal = 0; ordinal < count; ordinal++) {
      try {
        checkUsable(Context.architecture(gpus.get(ordinal)), nvrtc);
        devices.add(
            CudaDevice.open(
                "cuda:" + devices.size(),
                gpus.get(ordinal),
                cublas,
                () -> toolkit.cusolver(served),
                settings));
      } catch (MillraceException e) {
        refusals.add("GPU " + ordinal + ": " + e.getMessage());
      }
    }
    if (devices.isEmpty()) {
      throw unavailable("no usable GPU: " + String.join("; ", refusals));
    }
    refusals.forEach(refusal -> log.warn("Not using {}", refusal));
    devices.forEach(device -> devices.forEach(device::enablePeerAccess));
    return new CudaPlatform(
        List.copyOf(devices),
        nvrtc,
        settings
            .cacheDirectory()
            .map(root -> new CubinCache(root.resolve("cuda"), MAX_CACHED_BYTES)));
  }

  private static CUdevice gpu(int ordinal) {
    CUdevice device = new CUdevice();
    require(cuDeviceGet(device, ordinal));
    return device;
  }

  private static void checkUsable(int architecture, Nvrtc nvrtc) {
    if (architecture < OLDEST_ARCHITECTURE) {
      throw unavailable(
          "sm_%d is too old: sm_%d or later is needed"
              .formatted(architecture, OLDEST_ARCHITECTURE));
    }
    if (!nvrtc.supports(architecture)) {
      String advice =
          architecture < Toolkit.OLDEST_ARCHITECTURE_OF_13
              ? "install NVRTC and cuBLAS of CUDA 12"
              : "install a later one";
      throw unavailable(
          "NVRTC %s cannot compile for sm_%d: %s".formatted(nvrtc.version(), architecture, advice));
    }
  }

  private static int countDevices() {
    int status;
    try {
      status = cuInit(0);
    } catch (LinkageError e) {
      throw new MillraceException(
          Fault.UNAVAILABLE,
          "JCuda cannot load its native library: it needs Linux on x86-64, and a temporary folder"
              + " from which code may run",
          e);
    }
    int[] count = {0};
    if (status != CUresult.CUDA_ERROR_NO_DEVICE) {
      require(status);
      require(cuDeviceGetCount(count));
    }
    if (count[0] == 0) {
      throw unavailable("the NVIDIA driver finds no GPU");
    }
    return count[0];
  }

  @Override
  public List<Device> devices() {
    return List.copyOf(devices);
  }

  /** Machine code for each architecture among the devices; none if there is no source. */
  Map<Integer, byte[]> compile(String source) {
    Map<Integer, byte[]> cubins = new HashMap<>();
    if (!source.isEmpty()) {
      devices.forEach(d -> cubins.computeIfAbsent(d.architecture(), a -> compile(source, a)));
    }
    return cubins;
  }

  private byte[] compile(String source, int architecture) {
    Supplier<byte[]> compile = () -> nvrtc.compile(source, architecture).cubin;
    return cache
        .map(disk -> disk.get(nvrtc.version() + Nvrtc.options(architecture) + source, compile))
        .orElseGet(compile);
  }

  @Override
  public void close() {
    devices.forEach(CudaDevice::close);
  }

  private static void require(int status) {
    if (status != CUresult.CUDA_SUCCESS) {
      throw unavailable("the NVIDIA driver cannot be used: " + CUresult.stringFor(status));
    }
  }

  private static MillraceException unavailable(String reason) {
    return new MillraceException(Fault.UNAVAILABLE, reason);
  }
}
