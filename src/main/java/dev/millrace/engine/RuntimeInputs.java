package dev.millrace.engine;

import dev.millrace.device.Input;
import java.util.List;

/** Turns the engine's values into the runtime's. */
final class RuntimeInputs {
  private RuntimeInputs() {}

  static Input of(Value value) {
    return switch (value) {
      case Value.Host host -> Input.of(host.literal());
      case Weight weight -> Input.of(weight.literal());
      case Buffer buffer -> Input.of(buffer.use());
      case Value.Tuple tuple -> Input.tuple(of(tuple.elements()));
    };
  }

  static List<Input> of(List<? extends Value> values) {
    return values.stream().map(RuntimeInputs::of).toList();
  }
}
