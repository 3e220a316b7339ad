package dev.millrace.backend.cpu.vector;

import static dev.millrace.backend.cpu.vector.Species.ORDER;
import static dev.millrace.device.host.RawMemory.ADDRESS_BITS;
import static dev.millrace.device.host.RawMemory.ALL;

import dev.millrace.compiler.kernel.ValueType;
import java.lang.invoke.MethodHandles;
import jdk.incubator.vector.Vector;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorSpecies;

/** Compares x with y, and writes the integers 0 and 1. A {@link KernelTemplate}. */
final class VectorComparison implements LaneKernel {
  /** The constants of a copy. */
  record Form(ValueType type, VectorOperators.Comparison test) {}

  private static final Form FORM = KernelTemplate.constants(MethodHandles.lookup(), Form.class);
  private static final VectorSpecies<Number> LANES = Species.of(FORM.type());
  private static final VectorOperators.Comparison TEST = FORM.test();
  private static final boolean WIDE = FORM.type().isWide();
  private static final VectorSpecies<Number> INTEGERS =
      Species.of(WIDE ? ValueType.I64 : ValueType.I32);
  private static final VectorSpecies<Integer> HALF = Species.half(int.class);
  private static final Vector<Number> ZEROS = LANES.zero();
  private static final Vector<Number> ONES = INTEGERS.broadcast(1).reinterpretShape(LANES, 0);

  @Override
  public void run(long result, long x, long y, long z, long w, int uniform, int lanes) {
    int xMask = LaneKernel.mask(uniform, 0);
    int yMask = LaneKernel.mask(uniform, 1);
    long to = result & ADDRESS_BITS;
    long inX = x & ADDRESS_BITS;
    long inY = y & ADDRESS_BITS;
    int end = lanes * (WIDE ? Long.BYTES : Integer.BYTES);
    int at = 0;
    do {
      at &= Species.OFFSET_BITS;
      Vector<Number> left = LANES.fromMemorySegment(ALL, inX + (at & xMask), ORDER);
      Vector<Number> right = LANES.fromMemorySegment(ALL, inY + (at & yMask), ORDER);
      Vector<Number> bits = ZEROS.blend(ONES, left.compare(TEST, right));
      if (WIDE) {
        bits.reinterpretAsLongs()
            .convertShape(VectorOperators.L2I, HALF, 0)
            .intoMemorySegment(ALL, to + (at >> 1), ORDER);
      } else {
        bits.intoMemorySegment(ALL, to + at, ORDER);
      }
      at += Species.BYTES;
    } while (at < end);
  }
}
