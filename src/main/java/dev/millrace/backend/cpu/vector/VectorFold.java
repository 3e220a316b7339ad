package dev.millrace.backend.cpu.vector;

import static dev.millrace.backend.cpu.vector.Species.ORDER;
import static dev.millrace.device.host.RawMemory.ALL;

import dev.millrace.compiler.kernel.ValueType;
import java.lang.invoke.MethodHandles;
import jdk.incubator.vector.Vector;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorShuffle;
import jdk.incubator.vector.VectorSpecies;

/**
 * Folds rows with one operation, as a {@link KernelTemplate}. The API's own reduction may add in
 * another order once it is compiled, so this one spells its order out.
 */
final class VectorFold implements RowFold {
  /** The constants of a copy. */
  record Form(ValueType type, VectorOperators.Binary op) {}

  private static final Form FORM = KernelTemplate.constants(MethodHandles.lookup(), Form.class);
  private static final VectorSpecies<Number> LANES = Species.of(FORM.type());
  private static final VectorOperators.Binary OP = FORM.op();
  private static final int COUNT = LANES.length();
  private static final int LANE_BYTES = LANES.elementSize() / Byte.SIZE;
  private static final Vector<Number> NUMBERS = LANES.zero().addIndex(1);
  private static final VectorShuffle<Number> BY_1 = partners(1);
  private static final VectorShuffle<Number> BY_2 = partners(2);
  private static final VectorShuffle<Number> BY_4 = partners(4);
  private static final VectorShuffle<Number> BY_8 = partners(8);

  @Override
  public void run(long totals, long initial, long input, int mask, int rows, int points) {
    int whole = (points - 1) / COUNT * Species.BYTES;
    int inLast = (points - 1) % COUNT + 1;
    for (int row = 0; row < rows; row++) {
      long start = input + (long) (row & mask) * points * LANE_BYTES;
      Vector<Number> sums =
          LANES
              .fromMemorySegment(ALL, initial, ORDER)
              .blend(
                  LANES.fromMemorySegment(ALL, start + (whole & mask), ORDER),
                  NUMBERS.compare(VectorOperators.LT, inLast));
      for (int at = 0; at < whole; at += Species.BYTES) {
        sums = sums.lanewise(OP, LANES.fromMemorySegment(ALL, start + (at & mask), ORDER));
      }
      if (COUNT > 8) {
        sums = sums.lanewise(OP, sums.rearrange(BY_8));
      }
      if (COUNT > 4) {
        sums = sums.lanewise(OP, sums.rearrange(BY_4));
      }
      if (COUNT > 2) {
        sums = sums.lanewise(OP, sums.rearrange(BY_2));
      }
      sums.lanewise(OP, sums.rearrange(BY_1))
          .intoMemorySegment(ALL, totals + (long) row * LANE_BYTES, ORDER);
    }
  }

  private static VectorShuffle<Number> partners(int distance) {
    int[] sources = new int[COUNT];
    for (int lane = 0; lane < COUNT; lane++) {
      sources[lane] = (lane ^ distance) % COUNT;
    }
    return LANES.shuffleFromArray(sources, 0);
  }
}
