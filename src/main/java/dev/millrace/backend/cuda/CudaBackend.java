package dev.millrace.backend.cuda;

import dev.millrace.backend.cuda.codegen.Generator;
import dev.millrace.compiler.plan.Target;
import dev.millrace.device.Device;
import dev.millrace.device.Platform;
import dev.millrace.device.PlatformSettings;
import dev.millrace.runtime.Backend;
import dev.millrace.runtime.GeneratedCode;
import dev.millrace.runtime.Region;
import dev.millrace.runtime.lapack.DenseSolver;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Runs plans on NVIDIA GPUs, as generated CUDA C and calls of cuBLAS and cuSOLVER. */
public final class CudaBackend implements Backend {
  private volatile @Nullable CudaPlatform platform;

  @Override
  public String name() {
    return "cuda";
  }

  @Override
  public Target target() {
    return Generator.TARGET;
  }

  @Override
  public double flopsPerByte() {
    return 64;
  }

  @Override
  public Platform open(PlatformSettings settings) {
    CudaPlatform opened = CudaPlatform.open(settings);
    platform = opened;
    return opened;
  }

  @Override
  public GeneratedCode compile(List<Region> regions) {
    Generator.Output generated = Generator.generate(regions);
    return new CudaCode(generated, Objects.requireNonNull(platform).compile(generated.source()));
  }

  @Override
  public Optional<DenseSolver> solver(Device device) {
    return ((CudaDevice) device).solver();
  }

  @Override
  public String code(List<Region> regions) {
    Generator.Output generated = Generator.generate(regions);
    return CommandText.of(generated.regions()) + "\n" + generated.source();
  }
}
