package dev.millrace.backend.cpu.portable;

import dev.millrace.backend.cpu.vector.LaneKernel;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** A loop on the Vector API, with its registers. */
final class VectorStep implements TileStep {
  private final LaneKernel kernel;
  private final int result;
  private final int x;
  private final int y;
  private final int z;
  private final int w;
  private final int uniform;

  VectorStep(LaneKernel kernel, TileRegister result, List<TileRegister> operands) {
    List<TileRegister> four = new ArrayList<>(operands);
    while (four.size() < 4) {
      four.add(operands.getLast());
    }
    this.kernel = kernel;
    this.result = result.number();
    x = four.get(0).number();
    y = four.get(1).number();
    z = four.get(2).number();
    w = four.get(3).number();
    uniform = IntStream.range(0, 4).map(i -> four.get(i).isUniform() ? 1 << i : 0).sum();
  }

  @Override
  public void run(TileFrame frame, int lanes) {
    long[] places = frame.places();
    kernel.run(places[result], places[x], places[y], places[z], places[w], uniform, lanes);
  }
}
