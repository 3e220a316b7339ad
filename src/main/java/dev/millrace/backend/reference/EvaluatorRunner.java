package dev.millrace.backend.reference;

import dev.millrace.device.DeviceContext;
import dev.millrace.device.DeviceValue;
import dev.millrace.device.MemoryBudget;
import dev.millrace.eval.Evaluator;
import dev.millrace.hlo.HloModule;
import dev.millrace.runtime.ModuleRunner;
import dev.millrace.runtime.Replica;
import dev.millrace.tensor.Literal;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Runs a module on the evaluator, with the feeds and collectives that compiled plans have. */
public final class EvaluatorRunner implements ModuleRunner {
  public static final String PLATFORM = "reference";

  private final HloModule module;
  private final long peakBytes;

  public EvaluatorRunner(HloModule module) {
    this.module = module;
    peakBytes = LiveBytes.peak(module);
  }

  @Override
  public long peakBytes() {
    return peakBytes;
  }

  @Override
  public Instance bind(Replica replica, List<DeviceValue> arguments) {
    return new Evaluation(replica, arguments);
  }

  /** The evaluator allocates as it goes, so its estimated need is set aside while it may run. */
  private final class Evaluation implements Instance {
    private final Replica replica;
    private final DeviceContext context;
    private final MemoryBudget memory;
    private final List<Literal> arguments;
    private long reserved;
    private @Nullable Literal value;
    private @Nullable DeviceValue result;

    Evaluation(Replica replica, List<DeviceValue> onDevice) {
      this.replica = replica;
      context = replica.context();
      memory = context.device().memory();
      try (var _ = context.device().awaitTransfer()) {
        arguments = onDevice.stream().map(context::download).toList();
      }
      reserved =
          Math.max(0, peakBytes - onDevice.stream().mapToLong(DeviceValue::paddedBytes).sum());
      memory.reserve(reserved);
    }

    @Override
    public void run() {
      value = new Evaluator(replica).evaluate(module.entry(), arguments);
    }

    @Override
    public DeviceValue result() {
      if (value == null) {
        throw new IllegalStateException("the module has not run");
      }
      if (result == null) {
        releaseReserved();
        try (var _ = context.device().awaitTransfer()) {
          result = context.upload(value);
        }
      }
      return result;
    }

    @Override
    public void close() {
      releaseReserved();
      if (result != null) {
        result.close();
      }
    }

    private void releaseReserved() {
      memory.release(reserved);
      reserved = 0;
    }
  }
}
