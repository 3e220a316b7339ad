package dev.millrace.backend.cuda;

import static jcuda.driver.JCudaDriver.cuCtxEnablePeerAccess;
import static jcuda.driver.JCudaDriver.cuDeviceCanAccessPeer;
import static jcuda.driver.JCudaDriver.cuMemGetInfo;

import dev.millrace.device.CancelFlag;
import dev.millrace.device.Device;
import dev.millrace.device.DeviceBuffer;
import dev.millrace.device.MemoryBudget;
import dev.millrace.device.PlatformSettings;
import dev.millrace.device.Stream;
import dev.millrace.runtime.lapack.DenseSolver;
import dev.millrace.tensor.MillraceException;
import java.util.Optional;
import java.util.function.Supplier;
import jcuda.driver.CUdevice;
import org.jspecify.annotations.Nullable;

/** One GPU. */
final class CudaDevice implements Device {
  private final Context context;
  private final Cublas cublas;
  private final MemoryBudget budget;
  private final BlockPool pool;
  private final FlagWriter flags;
  private final int architecture;
  private final Supplier<Optional<NativeLibrary>> solverLibrary;
  private boolean lacksSolver;
  private @Nullable Cusolver solver;

  private CudaDevice(
      Context context,
      Cublas cublas,
      Supplier<Optional<NativeLibrary>> solverLibrary,
      MemoryBudget budget) {
    this.solverLibrary = solverLibrary;
    this.context = context;
    this.cublas = cublas;
    this.budget = budget;
    this.pool = new BlockPool(context, budget);
    this.flags = new FlagWriter(context);
    this.architecture = Context.architecture(context.device());
  }

  static CudaDevice open(
      String id,
      CUdevice device,
      Cublas cublas,
      Supplier<Optional<NativeLibrary>> solverLibrary,
      PlatformSettings settings) {
    Context context = new Context(id, device);
    try {
      long[] free = {0};
      context.run(() -> context.check(cuMemGetInfo(free, new long[1]), "cuMemGetInfo"));
      // The rest is for code, graphs and NVIDIA's libraries.
      long limit = settings.memoryBytes().orElse(free[0] / 10 * 9);
      return new CudaDevice(context, cublas, solverLibrary, new MemoryBudget(limit));
    } catch (MillraceException e) {
      context.close();
      throw e;
    }
  }

  /** Where this is not possible, the driver takes copies between the two through the host. */
  void enablePeerAccess(CudaDevice peer) {
    int[] possible = {0};
    cuDeviceCanAccessPeer(possible, context.device(), peer.context.device());
    if (possible[0] != 0) {
      context.run(() -> cuCtxEnablePeerAccess(peer.context.handle(), 0));
    }
  }

  Context context() {
    return context;
  }

  int architecture() {
    return architecture;
  }

  @Override
  public String id() {
    return context.id();
  }

  @Override
  public DeviceBuffer allocate(long bytes) {
    budget.checkFits(bytes);
    long size = BlockPool.blockSize(bytes);
    return new CudaBuffer(this, pool, pool.take(size), bytes, size);
  }

  @Override
  public MemoryBudget memory() {
    return budget;
  }

  @Override
  public Stream newStream() {
    return context.call(() -> new CudaStream(context, cublas));
  }

  @Override
  public CancelFlag newCancelFlag() {
    return new CudaCancelFlag(this, flags);
  }

  @Override
  public Optional<MillraceException> failure() {
    return context.failure();
  }

  /** Empty where cuSOLVER is not installed. */
  synchronized Optional<DenseSolver> solver() {
    if (solver == null && !lacksSolver) {
      Optional<NativeLibrary> library = solverLibrary.get();
      lacksSolver = library.isEmpty();
      solver = library.map(found -> context.call(() -> newSolver(found))).orElse(null);
    }
    return Optional.ofNullable(solver);
  }

  private Cusolver newSolver(NativeLibrary library) {
    Queue queue = new Queue(context, cublas);
    try {
      return new Cusolver(library, this, queue);
    } catch (MillraceException e) {
      queue.close();
      throw e;
    }
  }

  synchronized void close() {
    if (solver != null) {
      solver.close();
    }
    flags.close();
    pool.trim();
    context.close();
  }
}
