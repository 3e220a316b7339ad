package dev.millrace.backend.cpu.gemm;

import dev.millrace.backend.cpu.task.CpuKernel;
import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.task.Phase;
import dev.millrace.compiler.kernel.Convolution;
import dev.millrace.compiler.kernel.ConvolutionChain;
import dev.millrace.compiler.kernel.FusedProduct;
import dev.millrace.compiler.kernel.Gemm;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.ProductOperation;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Kernels for products in f32 and f64.
 *
 * @param fallback supports every contraction that {@code kernels} does not
 * @param innerLoops makes the kernel of a loop that one thread runs inside another kernel
 * @param wholeLoops makes the kernel of a loop that the threads share
 */
public record ProductKernels(
    MicroKernels kernels,
    MicroKernels fallback,
    int threads,
    Function<Loop, CpuKernel> innerLoops,
    Function<Loop, CpuKernel> wholeLoops) {

  /** Line by line, each thread reads all of the kernel again and again, which must be in L2. */
  private static final long MAX_KERNEL_BYTES_BY_LINES = 320 << 10;

  public CpuKernel of(ProductOperation product) {
    return of(product, null);
  }

  public CpuKernel of(FusedProduct fused) {
    return fused.product() instanceof Convolution convolution
            && goesByLines(convolution)
            && !fused.isInPlace()
        ? followedBy(of(convolution), fused.epilogue())
        : of(fused.product(), fused.epilogue());
  }

  public CpuKernel of(ConvolutionChain chain) {
    return LineConvolution.of(kernels, chain.links(), innerLoops).kernel(threads);
  }

  private CpuKernel of(ProductOperation product, @Nullable Loop epilogue) {
    return switch (product) {
      case Gemm gemm -> of(Contraction.of(gemm), BlockedProduct.Matrices.LAUNCHED, epilogue);
      case Convolution convolution when goesByLines(convolution) -> {
        ConvolutionChain.Link link = alone(convolution, epilogue);
        yield convolution.winograd().isPresent()
            ? WinogradConvolution.of(kernels, link, threads, innerLoops)
            : of(new ConvolutionChain(List.of(link)));
      }
      case Convolution convolution when InputPadding.isNeeded(convolution) -> {
        InputPadding padding = new InputPadding(convolution);
        CpuKernel multiply =
            of(
                Contraction.of(convolution, padding.sizes()),
                new BlockedProduct.Matrices(
                    Operands.WORKSPACE, 1, ProductOperation.SUMS, 0, padding.bytes()),
                epilogue);
        yield inTurn(new CpuKernel(List.of(padding.phase()), padding.bytes()), multiply);
      }
      case Convolution convolution ->
          of(
              Contraction.of(convolution, convolution.inputSizes()),
              BlockedProduct.Matrices.LAUNCHED,
              epilogue);
    };
  }

  private boolean goesByLines(Convolution convolution) {
    return convolution.winograd().isPresent()
        || (convolution.runsByLines()
            && InputPadding.isNeeded(convolution)
            && convolution.kernelBytes() <= MAX_KERNEL_BYTES_BY_LINES
            && convolution.batch() * convolution.outputSizes().getFirst() >= 2L * threads);
  }

  private static ConvolutionChain.Link alone(Convolution convolution, @Nullable Loop epilogue) {
    int last =
        epilogue == null
            ? 0
            : epilogue.loads().stream().mapToInt(it -> it.operand()).max().orElse(0);
    List<Integer> operands =
        IntStream.rangeClosed(0, Math.max(last, ProductOperation.SUMS)).boxed().toList();
    return new ConvolutionChain.Link(convolution, Optional.ofNullable(epilogue), operands);
  }

  private CpuKernel of(
      Contraction work, BlockedProduct.Matrices matrices, @Nullable Loop epilogue) {
    MicroKernels micro = kernels.supports(work) ? kernels : fallback;
    return epilogue != null && BlockedProduct.takesEpilogue(micro, work, threads)
        ? BlockedProduct.of(
            micro,
            work,
            threads,
            matrices,
            new Epilogue(
                epilogue, own -> own, micro.inTiles(epilogue, work.columns().size()), innerLoops))
        : followedBy(BlockedProduct.of(micro, work, threads, matrices, null), epilogue);
  }

  private CpuKernel followedBy(CpuKernel product, @Nullable Loop epilogue) {
    return epilogue == null ? product : inTurn(product, wholeLoops.apply(epilogue));
  }

  private static CpuKernel inTurn(CpuKernel first, CpuKernel second) {
    List<Phase> phases = new ArrayList<>(first.phases());
    phases.addAll(second.phases());
    return new CpuKernel(phases, Math.max(first.workspaceBytes(), second.workspaceBytes()));
  }
}
