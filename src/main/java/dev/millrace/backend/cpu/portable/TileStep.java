package dev.millrace.backend.cpu.portable;

import java.util.List;

/** Work on the first lanes of a tile. */
@FunctionalInterface
interface TileStep {
  void run(TileFrame frame, int lanes);

  static TileStep sequence(List<TileStep> steps) {
    TileStep[] ordered = steps.toArray(TileStep[]::new);
    return (frame, lanes) -> {
      for (TileStep step : ordered) {
        step.run(frame, lanes);
      }
    };
  }
}
