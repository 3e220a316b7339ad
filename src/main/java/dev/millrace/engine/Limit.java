package dev.millrace.engine;

import dev.millrace.frontend.ProgramFormat;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.HostMemory;
import dev.millrace.tensor.MillraceException;
import java.time.Duration;
import java.util.Locale;

/** What an operator can bound. A refusal names the limit's {@link #property}. */
public enum Limit {
  /** The length of a module's text. */
  HLO_SIZE(Unit.BYTES, 256L << 20),
  /** The length of a program in a binary form, whose constants stay off the heap. */
  BINARY_PROGRAM_SIZE(Unit.BYTES, 4L << 30),
  INSTRUCTIONS(Unit.COUNT, 2_000_000),
  TUPLE_DEPTH(Unit.COUNT, 64),
  CALL_DEPTH(Unit.COUNT, 200),
  COMPILE_TIME(Duration.ofMinutes(10)),
  /** Different modules that compile at once. */
  COMPILATIONS(Unit.COUNT, 64),
  CACHE_ENTRIES(Unit.COUNT, 1024),
  /** An estimate of the memory that cached executables take. */
  CACHE_SIZE(Unit.BYTES, Runtime.getRuntime().maxMemory() / 4),
  /** Sets of symbolic sizes that stay compiled. They may take another {@link #CACHE_SIZE}. */
  SPECIALIZATIONS(Unit.COUNT, 1024),
  /** What stored executables may take. Models do not count. */
  STORE_SIZE(Unit.BYTES, 4L << 30),
  MODELS(Unit.COUNT, 10_000),
  /** The versions that one model keeps. Publishing one more deletes the oldest. */
  MODEL_VERSIONS(Unit.COUNT, 10),
  /** How long a version that does not serve stays on its device after a call that named it. */
  OLD_VERSION_TIME(Duration.ofMinutes(1)),
  /** The most requests that share a run. Batches have sizes that are powers of two. */
  BATCH_SIZE(Unit.COUNT, 32),
  /** Requests that wait for one version of a model, with one set of sizes. */
  BATCH_QUEUE(Unit.COUNT, 1024),
  /** Zero leaves it to the platform. All devices in host memory share it. */
  DEVICE_MEMORY(Unit.BYTES, 0),
  /** How long freed host memory is kept for another run, before it goes back to the system. */
  SPARE_MEMORY_TIME(Duration.ofSeconds(30)),
  BUFFERS(Unit.COUNT, 200_000),
  /** How long a buffer that nothing uses is kept. */
  BUFFER_LIFETIME(Duration.ofDays(1)),
  REPEAT(Unit.COUNT, 1_000_000),
  /** How long an execution that is not a job may run. */
  RUN_TIME(Duration.ofHours(1)),
  JOB_TIME(Duration.ofDays(30)),
  LIVE_JOBS(Unit.COUNT, 10_000),
  /** Jobs that run on one device at once. More are queued. */
  JOBS_PER_DEVICE(Unit.COUNT, 16),
  /** Ended jobs that are remembered. The oldest is forgotten first. */
  ENDED_JOBS(Unit.COUNT, 10_000),
  /** An estimate of the heap that ended jobs keep. The oldest is forgotten first. */
  ENDED_JOBS_SIZE(Unit.BYTES, Runtime.getRuntime().maxMemory() / 8),
  /** How long an ended job that nobody reads is remembered. */
  JOB_RETENTION(Duration.ofMinutes(30)),
  /** What the results of ended jobs may hold on the host before new jobs are refused. */
  JOB_RESULTS_SIZE(Unit.BYTES, HostMemory.machineBytes() / 16),
  /** Values that wait on a device for one replica's infeed. */
  INFEED_QUEUE(Unit.COUNT, 8),
  /** One job's unacknowledged outfeed. */
  OUTFEED_SIZE(Unit.BYTES, 256L << 20),
  /** The unacknowledged outfeed of all jobs together. */
  OUTFEED_TOTAL_SIZE(Unit.BYTES, Runtime.getRuntime().maxMemory() / 4);

  /** What a limit's number counts. */
  public enum Unit {
    COUNT,
    BYTES,
    MILLISECONDS
  }

  private final Unit unit;
  private final long defaultValue;

  Limit(Unit unit, long defaultValue) {
    this.unit = unit;
    this.defaultValue = defaultValue;
  }

  Limit(Duration defaultValue) {
    this(Unit.MILLISECONDS, defaultValue.toMillis());
  }

  public static Limit onSizeOf(ProgramFormat format) {
    return format.isText() ? HLO_SIZE : BINARY_PROGRAM_SIZE;
  }

  public Unit unit() {
    return unit;
  }

  /** Such as {@code millrace.limits.compile-time}. */
  public String property() {
    return "millrace.limits." + name().toLowerCase(Locale.ROOT).replace('_', '-');
  }

  long defaultValue() {
    return defaultValue;
  }

  /** Says {@code what} is wrong, and names this limit. */
  public MillraceException refusal(Fault fault, String what) {
    return new MillraceException(fault, what + " (" + property() + ")");
  }
}
