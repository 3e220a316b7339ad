package dev.millrace.backend.cpu.portable;

import dev.millrace.backend.cpu.vector.LaneKernel;
import java.util.List;

/** A loop on the Vector API, with its registers. Those that it has no use for repeat the last. */
record VectorStep(
    LaneKernel kernel, TileRegister result, TileRegister x, TileRegister y, TileRegister z)
    implements TileStep {
  VectorStep(LaneKernel kernel, TileRegister result, List<TileRegister> operands) {
    this(
        kernel, result, operands.getFirst(), operands.get(operands.size() / 2), operands.getLast());
  }

  @Override
  public void run(TileFrame frame, int lanes) {
    kernel.run(
        frame.at(result),
        frame.at(x),
        x.mask(),
        frame.at(y),
        y.mask(),
        frame.at(z),
        z.mask(),
        lanes);
  }
}
