package dev.millrace.backend.cpu;

import dev.millrace.device.Device;
import dev.millrace.device.Kernel;
import dev.millrace.device.host.HostKernel;
import dev.millrace.runtime.GeneratedCode;
import java.util.List;

/** A plan's regions and the code that they run, which all virtual devices share. */
final class CpuCode implements GeneratedCode {
  private final List<Kernel> kernels;
  private final KernelLibrary library;

  CpuCode(List<CpuStep> regions, KernelLibrary library, LauncherPool executions) {
    this.kernels = regions.stream().map(region -> kernel(region, executions)).toList();
    this.library = library;
  }

  private static Kernel kernel(CpuStep region, LauncherPool executions) {
    return (HostKernel) arguments -> executions.run(region, arguments);
  }

  @Override
  public List<Kernel> load(Device device) {
    return kernels;
  }

  @Override
  public long workspaceBytes() {
    return library.workspaceBytes();
  }

  @Override
  public void close() {
    library.close();
  }
}
