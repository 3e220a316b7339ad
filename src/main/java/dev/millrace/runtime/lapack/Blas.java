package dev.millrace.runtime.lapack;

import static java.lang.foreign.ValueLayout.JAVA_DOUBLE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemoryLayout;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.Optional;

/** OpenBLAS's matrix products in one float type, on raw addresses. A call allocates nothing. */
public final class Blas {
  private static final int ROW_MAJOR = 101;
  private static final int AS_IT_IS = 111;
  private static final int TRANSPOSED = 112;

  /**
   * How a matrix lies.
   *
   * @param stride the elements from one row to the next, or from one column if it is transposed
   */
  public record MatrixLayout(boolean isTransposed, int stride) {
    private int flag() {
      return isTransposed ? TRANSPOSED : AS_IT_IS;
    }
  }

  private final OpenBlas library;
  private final MethodHandle gemm;
  private final MethodHandle gemv;

  private static final class Linked {
    static final Optional<Blas> SINGLE = OpenBlas.get().map(it -> new Blas(it, 's', JAVA_FLOAT));
    static final Optional<Blas> DOUBLE = OpenBlas.get().map(it -> new Blas(it, 'd', JAVA_DOUBLE));
  }

  private Blas(OpenBlas library, char letter, MemoryLayout real) {
    this.library = library;
    MemoryLayout i = JAVA_INT;
    MemoryLayout address = JAVA_LONG;
    gemm =
        link(
            "cblas_" + letter + "gemm",
            i,
            i,
            i,
            i,
            i,
            i,
            real,
            address,
            i,
            address,
            i,
            real,
            address,
            i);
    gemv =
        link(
            "cblas_" + letter + "gemv", i, i, i, i, real, address, i, address, i, real, address, i);
  }

  /** For floats of 4 or 8 bytes; empty without the library, which the first call loads. */
  public static Optional<Blas> of(int elementBytes) {
    return elementBytes == Float.BYTES ? Linked.SINGLE : Linked.DOUBLE;
  }

  /** {@code C[m, n] = A[m, k] * B[k, n]}, or adds that to C, whose columns are adjacent. */
  public void multiply(
      int m,
      int n,
      int k,
      long a,
      MatrixLayout left,
      long b,
      MatrixLayout right,
      long c,
      int cStride,
      boolean adds) {
    double kept = adds ? 1 : 0;
    library.enter();
    try {
      if (m == 1) {
        // The general routine would copy all of B first.
        boolean turned = right.isTransposed();
        gemv.invokeExact(
            ROW_MAJOR,
            turned ? AS_IT_IS : TRANSPOSED,
            turned ? n : k,
            turned ? k : n,
            1.0,
            b,
            right.stride(),
            a,
            left.isTransposed() ? left.stride() : 1,
            kept,
            c,
            1);
      } else {
        gemm.invokeExact(
            ROW_MAJOR,
            left.flag(),
            right.flag(),
            m,
            n,
            k,
            1.0,
            a,
            left.stride(),
            b,
            right.stride(),
            kept,
            c,
            cStride);
      }
    } catch (Throwable e) {
      throw new IllegalStateException("cannot multiply with OpenBLAS", e);
    } finally {
      library.leave();
    }
  }

  /** A handle that takes its scalars as doubles. */
  private MethodHandle link(String name, MemoryLayout... parameters) {
    MethodHandle function = library.link(name, FunctionDescriptor.ofVoid(parameters));
    MethodType wide =
        MethodType.methodType(
            void.class,
            function.type().parameterList().stream()
                .<Class<?>>map(it -> it == float.class ? double.class : it)
                .toList());
    return MethodHandles.explicitCastArguments(function, wide);
  }
}
