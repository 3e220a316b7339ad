package dev.millrace.backend.cpu.vector;

import static dev.millrace.backend.cpu.vector.Species.INTS;
import static dev.millrace.backend.cpu.vector.Species.ORDER;
import static dev.millrace.device.host.RawMemory.ADDRESS_BITS;
import static dev.millrace.device.host.RawMemory.ALL;

import dev.millrace.compiler.kernel.ValueType;
import java.lang.invoke.MethodHandles;
import jdk.incubator.vector.Vector;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorSpecies;

/** Takes y where the integer x is not 0, and else z. A {@link KernelTemplate}. */
final class VectorSelection implements LaneKernel {
  /** The constants of a copy, which moves bits and so serves floats too. */
  record Form(boolean isWide) {}

  private static final boolean WIDE =
      KernelTemplate.constants(MethodHandles.lookup(), Form.class).isWide();
  private static final VectorSpecies<Number> LANES =
      Species.of(WIDE ? ValueType.I64 : ValueType.I32);
  private static final VectorSpecies<Integer> HALF = Species.half(int.class);
  private static final VectorSpecies<Long> LONGS = INTS.withLanes(long.class);
  private static final Vector<Number> ZEROS = LANES.zero();

  @Override
  public void run(long result, long x, long y, long z, long w, int uniform, int lanes) {
    int xMask = LaneKernel.mask(uniform, 0);
    int yMask = LaneKernel.mask(uniform, 1);
    int zMask = LaneKernel.mask(uniform, 2);
    long to = result & ADDRESS_BITS;
    long inX = x & ADDRESS_BITS;
    long inY = y & ADDRESS_BITS;
    long inZ = z & ADDRESS_BITS;
    int end = lanes * (WIDE ? Long.BYTES : Integer.BYTES);
    int at = 0;
    do {
      at &= Species.OFFSET_BITS;
      Vector<Number> condition =
          WIDE
              ? HALF.fromMemorySegment(ALL, inX + ((at >> 1) & xMask), ORDER)
                  .convertShape(VectorOperators.I2L, LONGS, 0)
                  .check(LANES)
              : LANES.fromMemorySegment(ALL, inX + (at & xMask), ORDER);
      LANES
          .fromMemorySegment(ALL, inY + (at & yMask), ORDER)
          .blend(LANES.fromMemorySegment(ALL, inZ + (at & zMask), ORDER), condition.eq(ZEROS))
          .intoMemorySegment(ALL, to + at, ORDER);
      at += Species.BYTES;
    } while (at < end);
  }
}
