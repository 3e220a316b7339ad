package dev.millrace.backend.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.millrace.device.Holdings;
import dev.millrace.runtime.lapack.ColumnMajor;
import dev.millrace.runtime.lapack.DenseSolver;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import jcuda.driver.CUresult;

/**
 * NVIDIA's LAPACK on one GPU, for one matrix at a time. It has a queue and buffers of its own, so a
 * run that is cancelled need not wait for it.
 */
final class Cusolver implements DenseSolver {
  private static final int STATUS_ALLOC_FAILED = 2;

  /** The query of a workspace reads no array. */
  private static final long NO_ARRAY = 0;

  private final NativeLibrary library;
  private final CudaDevice device;
  private final Queue queue;
  private final long handle;
  private boolean isClosed;

  /** The context must be current. */
  Cusolver(NativeLibrary library, CudaDevice device, Queue queue) {
    this.library = library;
    this.device = device;
    this.queue = queue;
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment created = arena.allocate(JAVA_LONG);
      call("cusolverDnCreate", created);
      handle = created.get(JAVA_LONG, 0);
    }
  }

  @Override
  public boolean takesWideMatrices() {
    return false;
  }

  @Override
  public int hermitianEigen(
      ColumnMajor a, boolean lower, boolean wantsVectors, MemorySegment values) {
    int job = wantsVectors ? 1 : 0;
    int n = a.rows();
    return solve(
        a,
        a.type().isComplex() ? "heevd" : "syevd",
        List.of(job, triangle(lower), n, NO_ARRAY, n, NO_ARRAY),
        it ->
            List.of(job, triangle(lower), n, it.matrix, n, it.out(values), it.work, it.workCount));
  }

  @Override
  public int singularValues(
      ColumnMajor a, char job, MemorySegment values, ColumnMajor left, ColumnMajor adjointOfRight) {
    int m = a.rows();
    int n = a.columns();
    int letter = job;
    return solve(
        a,
        "gesvd",
        List.of(m, n),
        it ->
            List.of(
                letter,
                letter,
                m,
                n,
                it.matrix,
                m,
                it.out(values),
                it.out(left.data()),
                m,
                it.out(adjointOfRight.data()),
                n,
                it.work,
                it.workCount,
                NO_ARRAY));
  }

  @Override
  public int lu(ColumnMajor a, MemorySegment pivots) {
    int m = a.rows();
    int n = a.columns();
    return solve(
        a,
        "getrf",
        List.of(m, n, NO_ARRAY, m),
        it -> List.of(m, n, it.matrix, m, it.work, it.out(pivots)));
  }

  @Override
  public int cholesky(ColumnMajor a, boolean lower) {
    int n = a.rows();
    return solve(
        a,
        "potrf",
        List.of(triangle(lower), n, NO_ARRAY, n),
        it -> List.of(triangle(lower), n, it.matrix, n, it.work, it.workCount));
  }

  @Override
  public void qr(ColumnMajor a, MemorySegment scales) {
    int m = a.rows();
    int n = a.columns();
    solve(
        a,
        "geqrf",
        List.of(m, n, NO_ARRAY, m),
        it -> List.of(m, n, it.matrix, m, it.out(scales), it.work, it.workCount));
  }

  @Override
  public void householderProduct(ColumnMajor a, int reflections, MemorySegment scales) {
    int m = a.rows();
    int n = a.columns();
    solve(
        a,
        a.type().isComplex() ? "ungqr" : "orgqr",
        List.of(m, n, reflections, NO_ARRAY, m, NO_ARRAY),
        it -> List.of(m, n, reflections, it.matrix, m, it.in(scales), it.work, it.workCount));
  }

  /** Waits for a call that is under way. */
  synchronized void close() {
    isClosed = true;
    device
        .context()
        .release(
            "cusolverDnDestroy",
            () -> {
              call("cusolverDnDestroy", handle);
              return CUresult.CUDA_SUCCESS;
            });
    queue.close();
  }

  /**
   * Calls a routine, which overwrites the matrix, and gives its status.
   *
   * @param query the arguments that size its workspace, between the handle and the answer
   * @param arguments its own, between the handle and the status
   */
  private synchronized int solve(
      ColumnMajor a, String name, List<Object> query, Function<Call, List<Object>> arguments) {
    if (isClosed) {
      throw new MillraceException(Fault.UNAVAILABLE, device.id() + " is closed");
    }
    String routine = "cusolverDn" + Character.toUpperCase(a.letter()) + name;
    MemorySegment status = MemorySegment.ofArray(new int[1]);
    device
        .context()
        .run(
            () -> {
              call("cusolverDnSetStream", handle, Addresses.of(queue.stream()));
              try (Call it = new Call()) {
                it.prepare(a, workspace(routine, query));
                call(routine, between(arguments.apply(it), it.out(status)));
                it.downloads.forEach(Runnable::run);
              }
            });
    int info = status.get(JAVA_INT, 0);
    if (info < 0) {
      throw new IllegalStateException(routine + " refuses its argument " + -info);
    }
    return info;
  }

  private int workspace(String routine, List<Object> query) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment count = arena.allocate(JAVA_INT);
      call(routine + "_bufferSize", between(query, count));
      return count.get(JAVA_INT, 0);
    }
  }

  private Object[] between(List<Object> arguments, Object last) {
    List<Object> all = new ArrayList<>(arguments);
    all.addFirst(handle);
    all.add(last);
    return all.toArray();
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

  private static int triangle(boolean lower) {
    return lower ? 0 : 1;
  }

  /** The device's memory for one call. Closing it waits for the results. */
  private final class Call implements AutoCloseable {
    private final Holdings buffers = new Holdings();
    private final List<Runnable> downloads = new ArrayList<>();
    private long matrix;
    private long work;
    private int workCount;

    void prepare(ColumnMajor a, int count) {
      workCount = count;
      work = allocate((long) count * a.type().bytes());
      matrix = in(a.data());
      download(matrix, a.data());
    }

    long in(MemorySegment data) {
      long address = allocate(data.byteSize());
      queue.staging().upload(data, Addresses.onDevice(address));
      return address;
    }

    long out(MemorySegment data) {
      long address = allocate(data.byteSize());
      download(address, data);
      return address;
    }

    private void download(long address, MemorySegment data) {
      downloads.add(() -> queue.staging().download(Addresses.onDevice(address), data));
    }

    private long allocate(long bytes) {
      return buffers.add(device.allocate(bytes)).address();
    }

    @Override
    public void close() {
      try (buffers) {
        queue.drain();
      }
    }
  }
}
