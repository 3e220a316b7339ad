package dev.millrace.engine;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.millrace.compiler.shard.ShardUnrolling;
import dev.millrace.device.MemoryBudget;
import dev.millrace.frontend.ParsedProgram;
import dev.millrace.frontend.ProgramReader;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.text.ParseOptions;
import dev.millrace.runtime.Backend;
import dev.millrace.runtime.PlanRunner;
import dev.millrace.runtime.PreparedValues;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.RandomLiterals;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * Takes a program through the compiler, within the limits. The work runs on a thread of the
 * engine's, so that it has a deep stack and its caller can give up on it.
 */
final class Compilations {
  private static final long MILLIS_BETWEEN_LOOKS = 200;

  private final Platforms platforms;
  private final Limits limits;
  private final ExecutorService threads;
  private final ExecutableCache specializations;
  private final Semaphore places;
  private final LongAdder succeeded = new LongAdder();
  private final LongAdder failed = new LongAdder();
  private final LongAdder nanos = new LongAdder();

  Compilations(
      Platforms platforms,
      Limits limits,
      ExecutableCache specializations,
      ExecutorService threads) {
    this.specializations = specializations;
    this.platforms = platforms;
    this.limits = limits;
    this.threads = threads;
    places = new Semaphore(limits.count(Limit.COMPILATIONS));
  }

  Executable compile(String id, CompileKey source, BooleanSupplier abandoned) {
    MemoryBudget memory = platforms.device(source.platform()).memory();
    return counted(
        () -> {
          ParsedProgram program = read(source, memory);
          if (program.signature().isSymbolic()) {
            Specializer specializer = new Specializer(program, source.feedLoop());
            return new Executable(
                id,
                source,
                new Specializations(
                    specializer,
                    specializations,
                    this,
                    platforms.backend(source.platform()).map(PreparedValues::ofConstants)),
                this);
          }
          ParsedProgram whole =
              source
                  .feedLoop()
                  .map(loop -> ParsedProgram.of(loop.around(program.module())))
                  .orElse(program);
          return new Executable(id, source, whole, this).withCode();
        },
        abandoned);
  }

  Optional<Backend> backend(String platform) {
    return platforms.backend(platform);
  }

  /** Its first run says which parameters are weights, so its code waits for that. */
  Executable specialize(
      Executable symbolic, Supplier<ParsedProgram> atItsSizes, BooleanSupplier abandoned) {
    return counted(() -> new Executable(symbolic, atItsSizes.get(), this), abandoned);
  }

  Executable variant(Executable original, HloModule module) {
    return withinLimits(
        () -> new Executable(original, ParsedProgram.of(module), this).withCode(),
        Executable::retire,
        Thread.currentThread()::isInterrupted);
  }

  /** Further compiling for an executable that exists, which goes on if its caller leaves. */
  <T> T again(Supplier<T> work, Consumer<T> discard) {
    return withinLimits(work, discard, () -> false);
  }

  String code(Executable executable, Backend backend) {
    return withinLimits(
        () -> PlanRunner.code(backend, executable.planFor(backend)),
        _ -> {},
        Thread.currentThread()::isInterrupted);
  }

  /**
   * Waits for a future to end, unless {@code givesUp}, which is asked now and then, holds first.
   */
  static boolean await(CompletableFuture<?> future, BooleanSupplier givesUp) {
    while (!future
        .handle((_, _) -> true)
        .completeOnTimeout(false, MILLIS_BETWEEN_LOOKS, MILLISECONDS)
        .join()) {
      if (givesUp.getAsBoolean()) {
        return false;
      }
    }
    return true;
  }

  static MillraceException abandonment() {
    return new MillraceException(Fault.CANCELLED, "nobody waits for the compilation any more");
  }

  long succeeded() {
    return succeeded.sum();
  }

  long failed() {
    return failed.sum();
  }

  /** That of those which succeeded. */
  Duration time() {
    return Duration.ofNanos(nanos.sum());
  }

  /** The value of a future, or what it failed with. */
  static <T> T join(CompletableFuture<T> future) {
    try {
      return future.join();
    } catch (CompletionException e) {
      if (e.getCause() instanceof RuntimeException cause) {
        throw cause;
      }
      throw e;
    }
  }

  private ParsedProgram read(CompileKey source, MemoryBudget memory) {
    ParseOptions options = limits.parseOptions();
    if (source.elidedConstantSeed().isPresent()) {
      RandomLiterals random = new RandomLiterals(source.elidedConstantSeed().getAsLong());
      AtomicLong filled = new AtomicLong();
      options =
          options.withElidedConstants(
              shape -> {
                memory.checkFits(filled.addAndGet(shape.byteSize()));
                return random.nextArray(shape);
              });
    }
    return ProgramReader.parse(source.program(), options).map(ShardUnrolling::apply);
  }

  private Executable counted(Supplier<Executable> work, BooleanSupplier abandoned) {
    long start = System.nanoTime();
    try {
      Executable executable = withinLimits(work, Executable::retire, abandoned);
      succeeded.increment();
      nanos.add(System.nanoTime() - start);
      return executable;
    } catch (RuntimeException e) {
      failed.increment();
      throw e;
    }
  }

  private <T> T withinLimits(Supplier<T> work, Consumer<T> discard, BooleanSupplier abandoned) {
    if (!places.tryAcquire()) {
      throw Limit.COMPILATIONS.refusal(Fault.BUSY, "too many modules are compiling");
    }
    // The place goes back when the work ends, or here if the work never starts.
    AtomicBoolean claimed = new AtomicBoolean();
    CompletableFuture<T> outcome = new CompletableFuture<>();
    long millis = limits.get(Limit.COMPILE_TIME);
    try {
      Future<?> task =
          threads.submit(
              () -> {
                if (claimed.compareAndSet(false, true)) {
                  perform(work, outcome, discard);
                }
              });
      try {
        if (!await(outcome.orTimeout(millis, MILLISECONDS), abandoned)
            && outcome.completeExceptionally(abandonment())) {
          task.cancel(true);
        }
        return join(outcome);
      } catch (CompletionException e) {
        if (!(e.getCause() instanceof TimeoutException)) {
          throw e;
        }
        task.cancel(true);
        throw Limit.COMPILE_TIME.refusal(Fault.TIMEOUT, "compiling took over " + millis + " ms");
      }
    } catch (RejectedExecutionException e) {
      throw new MillraceException(Fault.UNAVAILABLE, "the engine is closed", e);
    } finally {
      if (claimed.compareAndSet(false, true)) {
        places.release();
      }
    }
  }

  private <T> void perform(Supplier<T> work, CompletableFuture<T> outcome, Consumer<T> discard) {
    try {
      T made;
      try {
        made = work.get();
      } finally {
        places.release();
      }
      if (!outcome.complete(made)) {
        discard.accept(made);
      }
    } catch (OutOfMemoryError e) {
      outcome.completeExceptionally(
          new MillraceException(Fault.BUSY, "the Java heap has no room to compile this now", e));
    } catch (RuntimeException | Error e) {
      outcome.completeExceptionally(e);
    }
  }
}
