package dev.millrace.backend.cuda;

import dev.millrace.backend.cuda.codegen.Command;
import dev.millrace.backend.cuda.codegen.Generator;
import dev.millrace.device.Device;
import dev.millrace.device.Kernel;
import dev.millrace.runtime.GeneratedCode;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;

/** Generated commands, and the machine code that they launch for each architecture. */
final class CudaCode implements GeneratedCode {
  private final List<List<Command>> regions;
  private final long workspaceBytes;
  private final Map<Integer, byte[]> cubins;
  private final List<LoadedModule> modules = new CopyOnWriteArrayList<>();

  /** One region on one device. */
  record LoadedRegion(LoadedModule module, List<Command> commands) implements Kernel {}

  CudaCode(Generator.Output generated, Map<Integer, byte[]> cubins) {
    this.regions = generated.regions();
    this.workspaceBytes = generated.workspaceBytes();
    this.cubins = cubins;
  }

  @Override
  public List<Kernel> load(Device device) {
    CudaDevice gpu = (CudaDevice) device;
    LoadedModule module = new LoadedModule(gpu.context(), cubins.get(gpu.architecture()));
    modules.add(module);
    return regions.stream().<Kernel>map(commands -> new LoadedRegion(module, commands)).toList();
  }

  @Override
  public long workspaceBytes() {
    return workspaceBytes;
  }

  @Override
  public void close() {
    modules.forEach(LoadedModule::close);
    modules.clear();
  }
}
