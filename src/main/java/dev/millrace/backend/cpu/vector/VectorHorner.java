package dev.millrace.backend.cpu.vector;

import static dev.millrace.backend.cpu.vector.Species.FLOATS;
import static dev.millrace.backend.cpu.vector.Species.ORDER;
import static dev.millrace.device.host.RawMemory.ADDRESS_BITS;
import static dev.millrace.device.host.RawMemory.ALL;
import static jdk.incubator.vector.VectorOperators.FMA;

import dev.millrace.compiler.kernel.ValueType;
import java.lang.invoke.MethodHandles;
import jdk.incubator.vector.DoubleVector;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.Vector;
import jdk.incubator.vector.VectorSpecies;

/**
 * Horner's rule, which is most of any transcendental function, with the roundings of the nodes that
 * it stands for. It is a {@link KernelTemplate}.
 */
final class VectorHorner implements Horner {
  /** The constants of a copy. */
  record Form(ValueType type, boolean isFused) {}

  private static final Form FORM = KernelTemplate.constants(MethodHandles.lookup(), Form.class);
  private static final VectorSpecies<Number> LANES = Species.of(FORM.type());
  private static final VectorSpecies<Double> DOUBLES = FLOATS.withLanes(double.class);
  private static final boolean WIDE = FORM.type().isWide();
  private static final boolean FUSED = FORM.isFused();

  /** Four vectors at a time hide the latency. At the end, the last stands in for those missing. */
  @Override
  public void run(long result, long x, long y, int uniform, double[] further, int lanes) {
    int xMask = LaneKernel.mask(uniform, 0);
    int yMask = LaneKernel.mask(uniform, 1);
    long to = result & ADDRESS_BITS;
    long inX = x & ADDRESS_BITS;
    long inY = y & ADDRESS_BITS;
    int last = (lanes * (WIDE ? Double.BYTES : Float.BYTES) - 1) & -Species.BYTES;
    int at0 = 0;
    do {
      at0 &= Species.OFFSET_BITS;
      int at1 = Math.min(at0 + Species.BYTES, last) & Species.OFFSET_BITS;
      int at2 = Math.min(at1 + Species.BYTES, last) & Species.OFFSET_BITS;
      int at3 = Math.min(at2 + Species.BYTES, last) & Species.OFFSET_BITS;
      var x0 = LANES.fromMemorySegment(ALL, inX + (at0 & xMask), ORDER);
      var x1 = LANES.fromMemorySegment(ALL, inX + (at1 & xMask), ORDER);
      var x2 = LANES.fromMemorySegment(ALL, inX + (at2 & xMask), ORDER);
      var x3 = LANES.fromMemorySegment(ALL, inX + (at3 & xMask), ORDER);
      var p0 = LANES.fromMemorySegment(ALL, inY + (at0 & yMask), ORDER);
      var p1 = LANES.fromMemorySegment(ALL, inY + (at1 & yMask), ORDER);
      var p2 = LANES.fromMemorySegment(ALL, inY + (at2 & yMask), ORDER);
      var p3 = LANES.fromMemorySegment(ALL, inY + (at3 & yMask), ORDER);
      int term = 0;
      do {
        Vector<Number> c =
            WIDE
                ? DoubleVector.broadcast(DOUBLES, further[term]).check(LANES)
                : FloatVector.broadcast(FLOATS, (float) further[term]).check(LANES);
        p0 = FUSED ? p0.lanewise(FMA, x0, c) : p0.mul(x0).add(c);
        p1 = FUSED ? p1.lanewise(FMA, x1, c) : p1.mul(x1).add(c);
        p2 = FUSED ? p2.lanewise(FMA, x2, c) : p2.mul(x2).add(c);
        p3 = FUSED ? p3.lanewise(FMA, x3, c) : p3.mul(x3).add(c);
      } while (++term < further.length);
      p0.intoMemorySegment(ALL, to + at0, ORDER);
      p1.intoMemorySegment(ALL, to + at1, ORDER);
      p2.intoMemorySegment(ALL, to + at2, ORDER);
      p3.intoMemorySegment(ALL, to + at3, ORDER);
      at0 += 4 * Species.BYTES;
    } while (at0 <= last);
  }
}
