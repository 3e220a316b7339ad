package dev.millrace.backend.cpu;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.backend.cpu.portable.PortableKernels;
import dev.millrace.backend.cpu.task.CpuKernel;
import dev.millrace.backend.cpu.task.Launcher;
import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.task.WorkerPool;
import dev.millrace.backend.cpu.vector.VectorApi;
import dev.millrace.backend.cpu.x86.Isa;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Operation;
import dev.millrace.compiler.kernel.RowGroup;
import dev.millrace.compiler.kernel.Scatter;
import dev.millrace.device.Device;
import dev.millrace.device.DeviceBuffer;
import dev.millrace.device.host.HostBuffer;
import dev.millrace.device.host.HostPlatform;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.testing.TestPlatforms;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** One of the ways in which this machine can run an operation. */
public record CpuPath(CodePath code) {
  public static final CpuPath PORTABLE = new CpuPath(CodePath.Portable.ARRAYS);

  private static final int THREADS = 2;
  private static final Launcher LAUNCHER = new Launcher(new WorkerPool(THREADS));
  private static final Device GUARDED =
      new HostPlatform("cpu", TestPlatforms.SETTINGS, true).devices().getFirst();

  public static List<CpuPath> all() {
    return codePaths().stream().map(CpuPath::new).toList();
  }

  /** Tests run without C2, where the Vector API is slow, but computes the same. */
  public static List<CodePath> codePaths() {
    assertThat(VectorApi.isPresent()).isTrue();
    return Stream.<CodePath>concat(
            Stream.of(CodePath.Portable.ARRAYS, CodePath.Portable.VECTORS),
            Isa.available().stream().map(CodePath.Machine::new))
        .toList();
  }

  /** Runs an operation on literals, which it may write. The portable path checks each access. */
  public void run(Operation operation, List<ArrayLiteral> operands) {
    if (code instanceof CodePath.Portable
        && (operation instanceof Loop
            || operation instanceof RowGroup
            || operation instanceof Scatter)) {
      List<Long> sizes = operands.stream().map(operand -> operand.data().byteSize()).toList();
      launch(new PortableKernels(code == CodePath.Portable.VECTORS).of(operation, sizes), operands);
      return;
    }
    try (KernelLibrary library = new KernelLibrary(code, THREADS, null)) {
      CpuKernel kernel = library.kernel(operation);
      library.install();
      launch(kernel, operands);
    }
  }

  /** The buffers lie between guard pages, and closing one fails if anything around it changed. */
  public static synchronized void launch(CpuKernel kernel, List<ArrayLiteral> operands) {
    List<HostBuffer> copies = new ArrayList<>();
    try (DeviceBuffer workspace = GUARDED.allocate(kernel.workspaceBytes())) {
      Operands table = LAUNCHER.operands();
      table.reserve(operands.size());
      table.set(Operands.WORKSPACE, workspace.address());
      for (ArrayLiteral operand : operands) {
        HostBuffer copy = (HostBuffer) GUARDED.allocate(operand.data().byteSize());
        copy.segment().copyFrom(operand.data());
        table.set(copies.size(), copy.address());
        copies.add(copy);
      }
      LAUNCHER.launch(kernel, () -> false);
      for (int i = 0; i < copies.size(); i++) {
        operands.get(i).data().copyFrom(copies.get(i).segment());
      }
    } finally {
      copies.forEach(DeviceBuffer::close);
    }
  }

  @Override
  public String toString() {
    return code instanceof CodePath.Machine(Isa isa) ? isa.name() : code.toString();
  }
}
