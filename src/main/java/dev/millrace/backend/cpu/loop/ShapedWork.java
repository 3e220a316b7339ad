package dev.millrace.backend.cpu.loop;

import dev.millrace.backend.cpu.machine.FunctionBuilder;
import dev.millrace.backend.cpu.select.Place;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/** Work whose shape is settled. It becomes a function of its own, or a part of a larger one. */
sealed interface ShapedWork permits LoopRoutine, RowRoutine, ScatterRoutine {
  /** How many pieces threads may divide it into. */
  long units();

  /** The estimated time on one core. */
  double nanos();

  /** Emits a range of the units, or all of them, with operand i at {@code places.apply(i)}. */
  void emit(FunctionBuilder code, IntFunction<Place> places, @Nullable UnitRange range);
}
