package dev.millrace.backend.cpu;

import dev.millrace.backend.cpu.task.WorkerPool;
import dev.millrace.compiler.plan.Target;
import dev.millrace.device.Platform;
import dev.millrace.device.PlatformSettings;
import dev.millrace.device.host.HostPlatform;
import dev.millrace.runtime.Backend;
import dev.millrace.runtime.GeneratedCode;
import dev.millrace.runtime.Region;
import dev.millrace.tensor.ElementType;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Runs plans on the host's cores, as machine code where it can and on portable kernels elsewhere.
 */
public final class CpuBackend implements Backend {
  private final Supplier<CodePath> path;
  private final int threads;
  private volatile @Nullable LauncherPool executions;

  private static final class Fastest {
    static final CodePath PATH = CodePath.fastest();
  }

  /** A back end that uses the widest vectors and all the cores that this process may. */
  public CpuBackend() {
    this.path = () -> Fastest.PATH;
    this.threads = Runtime.getRuntime().availableProcessors();
  }

  public CpuBackend(CodePath path, int threads) {
    this.path = () -> path;
    this.threads = threads;
  }

  @Override
  public String name() {
    return "cpu";
  }

  @Override
  public Target target() {
    return new Target(
        Set.of(ElementType.F32, ElementType.F64),
        4096,
        256 << 10,
        8,
        2L * threads,
        Optional.of(path.get().tiles()),
        path.get() instanceof CodePath.Machine);
  }

  @Override
  public Platform open(PlatformSettings settings) {
    WorkerPool pool = new WorkerPool(threads);
    executions = new LauncherPool(pool);
    return new HostPlatform(name(), settings) {
      @Override
      public void close() {
        pool.close();
        super.close();
      }
    };
  }

  @Override
  public GeneratedCode compile(List<Region> regions) {
    KernelLibrary library = new KernelLibrary(path.get(), threads, null);
    List<CpuStep> actions = actions(library, regions);
    library.install();
    return new CpuCode(
        actions, library, Objects.requireNonNull(executions, "the platform is not open"));
  }

  @Override
  public String code(List<Region> regions) {
    StringBuilder listing = new StringBuilder();
    KernelLibrary library = new KernelLibrary(path.get(), threads, listing);
    actions(library, regions);
    library.finishListing();
    return listing.toString();
  }

  private static List<CpuStep> actions(KernelLibrary library, List<Region> regions) {
    CpuStepCompiler compiler = new CpuStepCompiler(library);
    return regions.stream().map(region -> compiler.compile(region.steps())).toList();
  }
}
