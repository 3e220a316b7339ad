package dev.millrace.backend.cuda;

import static java.lang.foreign.ValueLayout.JAVA_DOUBLE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.millrace.backend.cuda.codegen.Command;
import dev.millrace.compiler.kernel.Gemm;
import dev.millrace.compiler.plan.Slot;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.function.ToLongFunction;
import jcuda.driver.CUstream;

/**
 * NVIDIA's matrix library.
 *
 * @param tensorFloat32 whether f32 products may round their inputs to 10 bits of mantissa, where
 *     the program does not ask for more precision
 */
record Cublas(NativeLibrary library, boolean tensorFloat32) {
  private static final int STATUS_ALLOC_FAILED = 3;
  private static final int DISALLOW_REDUCED_PRECISION_REDUCTION = 16;
  private static final int COMPUTE_32F = 68;
  private static final int COMPUTE_64F = 70;
  private static final int COMPUTE_32F_FAST_TF32 = 77;
  private static final int DEFAULT_ALGORITHM = -1;

  // Each is read as a real or as a complex number.
  private static final MemorySegment ONE = Arena.global().allocateFrom(JAVA_FLOAT, 1, 0);
  private static final MemorySegment WIDE_ONE = Arena.global().allocateFrom(JAVA_DOUBLE, 1, 0);
  private static final MemorySegment ZERO = Arena.global().allocateFrom(JAVA_DOUBLE, 0, 0);

  /** The context must be current, here and in each use of the handle. */
  Handle newHandle(CUstream stream) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment created = arena.allocate(JAVA_LONG);
      call("cublasCreate_v2", created);
      long handle = created.get(JAVA_LONG, 0);
      call("cublasSetStream_v2", handle, Addresses.of(stream));
      call("cublasSetMathMode", handle, DISALLOW_REDUCED_PRECISION_REDUCTION);
      return new Handle(this, handle);
    }
  }

  /** The library's state for one stream. */
  record Handle(Cublas cublas, long handle) {
    /** cuBLAS is column-major, so this asks for the transposed product: B' A'. */
    void multiply(Command.Product product, ToLongFunction<Slot> addresses) {
      Gemm gemm = product.gemm();
      Slot scratch = product.scratch();
      cublas.call("cublasSetWorkspace_v2", handle, addresses.applyAsLong(scratch), scratch.bytes());
      Gemm.Batch batch =
          gemm.batches().isEmpty() ? new Gemm.Batch(1, 0, 0, 0) : gemm.batches().getFirst();
      boolean strided = batch.size() > 1 && !product.indirect();
      Matrix a = Matrix.of(gemm.a(), gemm.m(), gemm.k());
      Matrix b = Matrix.of(gemm.b(), gemm.k(), gemm.n());
      Matrix c = Matrix.of(gemm.c(), gemm.m(), gemm.n());
      int input = dataType(gemm.inputType());
      boolean wide = gemm.inputType().componentType() == ElementType.F64;

      List<Object> arguments = new ArrayList<>(List.of(handle, b.transposed, a.transposed));
      arguments.addAll(List.of((int) gemm.n(), (int) gemm.m(), (int) gemm.k()));
      arguments.add(wide ? WIDE_ONE : ONE);
      arguments.addAll(List.of(addresses.applyAsLong(product.b()), input, b.leading));
      arguments.addAll(strided ? List.of(batch.bStride()) : List.of());
      arguments.addAll(List.of(addresses.applyAsLong(product.a()), input, a.leading));
      arguments.addAll(strided ? List.of(batch.aStride()) : List.of());
      arguments.add(ZERO);
      arguments.addAll(
          List.of(addresses.applyAsLong(product.c()), dataType(gemm.outputType()), c.leading));
      arguments.addAll(strided ? List.of(batch.cStride()) : List.of());
      arguments.addAll(batch.size() > 1 ? List.of((int) batch.size()) : List.of());
      arguments.addAll(List.of(wide ? COMPUTE_64F : cublas.computeType(gemm), DEFAULT_ALGORITHM));
      String batching = strided ? "StridedBatched" : product.indirect() ? "Batched" : "";
      cublas.call("cublasGemm" + batching + "Ex", arguments.toArray());
    }

    void destroy() {
      cublas.call("cublasDestroy_v2", handle);
    }
  }

  /** How cuBLAS is to read the transpose of a matrix: as it lies (0), or transposed (1). */
  private record Matrix(int transposed, int leading) {
    static Matrix of(Gemm.Strides strides, long rows, long columns) {
      return strides.column() == 1 || columns == 1
          ? new Matrix(0, (int) Math.max(strides.row(), columns))
          : new Matrix(1, (int) Math.max(strides.column(), rows));
    }
  }

  private int computeType(Gemm gemm) {
    boolean allowed = gemm.precision().allowsTensorFloat32() && gemm.inputType() == ElementType.F32;
    return tensorFloat32 && allowed ? COMPUTE_32F_FAST_TF32 : COMPUTE_32F;
  }

  private static int dataType(ElementType type) {
    return switch (type) {
      case F32 -> 0;
      case F64 -> 1;
      case F16 -> 2;
      case C64 -> 4;
      case C128 -> 5;
      case BF16 -> 14;
      default -> throw new IllegalArgumentException("cuBLAS does not multiply " + type);
    };
  }

  private void call(String function, Object... arguments) {
    int status = library.call(function, arguments);
    if (status == STATUS_ALLOC_FAILED) {
      throw new MillraceException(Fault.BUSY, "the GPU is out of memory in " + function);
    }
    if (status != 0) {
      throw new MillraceException(Fault.DEVICE_FAILED, function + " failed with status " + status);
    }
  }
}
