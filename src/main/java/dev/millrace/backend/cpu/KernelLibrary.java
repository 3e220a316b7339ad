package dev.millrace.backend.cpu;

import dev.millrace.backend.cpu.gemm.MicroKernels;
import dev.millrace.backend.cpu.gemm.ProductKernels;
import dev.millrace.backend.cpu.gemm.machine.MachineMicroKernels;
import dev.millrace.backend.cpu.gemm.portable.PortableMicroKernels;
import dev.millrace.backend.cpu.loop.NativeKernels;
import dev.millrace.backend.cpu.portable.PortableKernels;
import dev.millrace.backend.cpu.sort.SortKernels;
import dev.millrace.backend.cpu.task.CpuKernel;
import dev.millrace.backend.cpu.task.PipelineKernel;
import dev.millrace.backend.cpu.x86.CodeUnit;
import dev.millrace.backend.cpu.x86.Isa;
import dev.millrace.compiler.kernel.ConvolutionChain;
import dev.millrace.compiler.kernel.FusedProduct;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Operation;
import dev.millrace.compiler.kernel.OperationText;
import dev.millrace.compiler.kernel.Pipeline;
import dev.millrace.compiler.kernel.ProductOperation;
import dev.millrace.compiler.kernel.RowGroup;
import dev.millrace.compiler.kernel.Scatter;
import dev.millrace.compiler.kernel.Sort;
import dev.millrace.compiler.plan.Step;
import dev.millrace.hlo.Interruption;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The kernels of one program. Equal operations share one. */
final class KernelLibrary implements AutoCloseable {
  private final @Nullable CodeUnit code;
  private final MicroKernels microKernels;
  private final PortableKernels portableLoops;
  private Optional<NativeKernels> generator;
  private final int threads;
  private final @Nullable StringBuilder listing;
  private final Map<Operation, CpuKernel> kernels = new HashMap<>();
  private final Map<Operation, CpuKernel> stages = new HashMap<>();
  private long workspaceBytes;

  /** A library that describes its kernels in {@code listing}, if there is one. */
  KernelLibrary(CodePath path, int threads, @Nullable StringBuilder listing) {
    switch (path) {
      case CodePath.Machine(Isa isa) -> {
        this.code = new CodeUnit(isa, listing);
        this.microKernels = new MachineMicroKernels(code);
      }
      case CodePath.Portable portable -> {
        this.code = null;
        this.microKernels = portable.microKernels();
      }
    }
    this.portableLoops = new PortableKernels(path == CodePath.Portable.VECTORS);
    this.generator = Optional.ofNullable(code).map(NativeKernels::new);
    this.threads = threads;
    this.listing = listing;
  }

  CpuKernel kernel(Operation operation) {
    return kernels.computeIfAbsent(operation, this::add);
  }

  /** A whole loop as one kernel on the starts of its allocations, where that is worth having. */
  Optional<CpuKernel> kernel(Step loop, List<Integer> allocations) {
    return generator.flatMap(kernels -> kernels.of(loop, allocations));
  }

  /** The most workspace that any of the kernels needs. */
  long workspaceBytes() {
    return workspaceBytes;
  }

  /** Makes the kernels ready to run. None may be added afterwards. */
  void install() {
    // A program may stay cached for long, and needs none of what it was generated from.
    kernels.clear();
    stages.clear();
    generator = Optional.empty();
    if (code != null) {
      code.install();
    }
  }

  /** Ends the listing with the constants that the code refers to. */
  void finishListing() {
    if (code != null) {
      code.link();
    }
  }

  @Override
  public void close() {
    if (code != null) {
      code.close();
    }
  }

  private CpuKernel add(Operation operation) {
    if (listing != null) {
      listing.append("\n; kernel ").append(kernels.size()).append('\n');
      OperationText.of(operation).lines().forEach(line -> listing.append("; " + line + "\n"));
    }
    CpuKernel kernel = generate(operation, threads);
    workspaceBytes = Math.max(workspaceBytes, kernel.workspaceBytes());
    return kernel;
  }

  private CpuKernel generate(Operation operation, int threads) {
    Interruption.check();
    return switch (operation) {
      case Sort sort -> SortKernels.of(sort, code);
      case Loop _, RowGroup _, Scatter _ ->
          generator
              .flatMap(kernels -> kernels.of(operation, threads))
              .orElseGet(() -> portableLoops.of(operation));
      case ProductOperation product -> products(threads).of(product);
      case FusedProduct fused -> products(threads).of(fused);
      case ConvolutionChain chain -> products(threads).of(chain);
      case Pipeline pipeline -> PipelineKernel.of(pipeline, this::stage);
    };
  }

  private ProductKernels products(int threads) {
    return new ProductKernels(
        microKernels,
        PortableMicroKernels.onArrays(),
        threads,
        this::stage,
        loop -> generate(loop, threads));
  }

  /** A kernel that one thread runs inside another. Making one may make further ones. */
  private CpuKernel stage(Operation operation) {
    CpuKernel kernel = stages.get(operation);
    if (kernel == null) {
      kernel = generate(operation, 1);
      stages.put(operation, kernel);
    }
    return kernel;
  }
}
