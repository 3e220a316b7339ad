package dev.millrace.engine;

import dev.millrace.compiler.batch.Batching;
import dev.millrace.device.Holdings;
import dev.millrace.engine.model.ModelServices.BatchCompiler;
import dev.millrace.engine.model.ModelServices.HeldExecutable;
import dev.millrace.runtime.Backend;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.util.Map;
import java.util.Optional;

/** Compiles an executable's module for batches of any size. */
record BatchVariants(
    Executable original,
    Batching batching,
    Map<Integer, Value> weights,
    Platforms platforms,
    Executables executables)
    implements BatchCompiler {
  static BatchCompiler of(
      Executable original,
      Map<Integer, Value> weights,
      Platforms platforms,
      Executables executables) {
    Backend backend =
        platforms
            .backend(original.platform())
            .orElseThrow(() -> pointless("the reference platform gains nothing from a batch"));
    Batching batching = Batching.of(original.module(), weights.keySet());
    Optional<String> reason = batching.whyNoGain(backend.flopsPerByte());
    if (reason.isPresent()) {
      throw pointless(reason.get());
    }
    return new BatchVariants(original, batching, weights, platforms, executables);
  }

  @Override
  public boolean timeVaries() {
    return batching.timeVaries();
  }

  @Override
  public HeldExecutable compile(int calls) {
    Executable variant = executables.variant(original, batching.module(calls));
    return Holdings.allOrNone(
        held -> {
          HeldExecutable program = held.add(new HeldExecutable(variant, variant::retire));
          new WeightLoading(platforms, executables).prepare(variant, weights);
          return program;
        });
  }

  private static MillraceException pointless(String reason) {
    return new MillraceException(Fault.UNSUPPORTED, reason);
  }
}
