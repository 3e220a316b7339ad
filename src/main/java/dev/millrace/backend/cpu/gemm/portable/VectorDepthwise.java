package dev.millrace.backend.cpu.gemm.portable;

import static dev.millrace.backend.cpu.vector.Species.ORDER;
import static dev.millrace.device.host.RawMemory.ADDRESS_BITS;
import static dev.millrace.device.host.RawMemory.ALL;
import static jdk.incubator.vector.VectorOperators.FMA;

import dev.millrace.backend.cpu.vector.KernelTemplate;
import dev.millrace.backend.cpu.vector.Species;
import java.lang.invoke.MethodHandles;
import jdk.incubator.vector.Vector;
import jdk.incubator.vector.VectorSpecies;

/**
 * Six pixels of a depthwise convolution, a vector of features at a time. It is a {@link
 * KernelTemplate}, and written out as {@link VectorTile} is.
 */
final class VectorDepthwise implements TileKernel {
  /** The constants of a copy. */
  record Form(int elementBytes, int vectors) {}

  private static final Form FORM = KernelTemplate.constants(MethodHandles.lookup(), Form.class);
  private static final VectorSpecies<Number> LANES = Species.reals(FORM.elementBytes());

  private static final int ROW_BYTES = FORM.vectors() * Species.BYTES;

  @Override
  public void multiply(
      DepthWalk walk,
      long[] starts,
      long a,
      long b,
      long before,
      long beforeRow,
      long c,
      long cRow,
      int rows) {
    int last = rows - 1;
    long a1 = (Math.min(1, last) * walk.aRow()) & ADDRESS_BITS;
    long a2 = (Math.min(2, last) * walk.aRow()) & ADDRESS_BITS;
    long a3 = (Math.min(3, last) * walk.aRow()) & ADDRESS_BITS;
    long a4 = (Math.min(4, last) * walk.aRow()) & ADDRESS_BITS;
    long a5 = (Math.min(5, last) * walk.aRow()) & ADDRESS_BITS;
    long c1 = (Math.min(1, last) * cRow) & ADDRESS_BITS;
    long c2 = (Math.min(2, last) * cRow) & ADDRESS_BITS;
    long c3 = (Math.min(3, last) * cRow) & ADDRESS_BITS;
    long c4 = (Math.min(4, last) * cRow) & ADDRESS_BITS;
    long c5 = (Math.min(5, last) * cRow) & ADDRESS_BITS;
    long from1 = (Math.min(1, last) * beforeRow) & ADDRESS_BITS;
    long from2 = (Math.min(2, last) * beforeRow) & ADDRESS_BITS;
    long from3 = (Math.min(3, last) * beforeRow) & ADDRESS_BITS;
    long from4 = (Math.min(4, last) * beforeRow) & ADDRESS_BITS;
    long from5 = (Math.min(5, last) * beforeRow) & ADDRESS_BITS;
    int at = 0;
    do {
      long from = (before + at) & ADDRESS_BITS;
      Vector<Number> s0 = LANES.fromMemorySegment(ALL, from, ORDER);
      Vector<Number> s1 = LANES.fromMemorySegment(ALL, from + from1, ORDER);
      Vector<Number> s2 = LANES.fromMemorySegment(ALL, from + from2, ORDER);
      Vector<Number> s3 = LANES.fromMemorySegment(ALL, from + from3, ORDER);
      Vector<Number> s4 = LANES.fromMemorySegment(ALL, from + from4, ORDER);
      Vector<Number> s5 = LANES.fromMemorySegment(ALL, from + from5, ORDER);
      long inB = b + at;
      int segment = 0;
      do {
        long inA = a + at + starts[segment];
        long end = inB + walk.segmentBytes();
        while (true) {
          inA &= ADDRESS_BITS;
          inB &= ADDRESS_BITS;
          Vector<Number> weights = LANES.fromMemorySegment(ALL, inB, ORDER);
          s0 = weights.lanewise(FMA, LANES.fromMemorySegment(ALL, inA, ORDER), s0);
          s1 = weights.lanewise(FMA, LANES.fromMemorySegment(ALL, inA + a1, ORDER), s1);
          s2 = weights.lanewise(FMA, LANES.fromMemorySegment(ALL, inA + a2, ORDER), s2);
          s3 = weights.lanewise(FMA, LANES.fromMemorySegment(ALL, inA + a3, ORDER), s3);
          s4 = weights.lanewise(FMA, LANES.fromMemorySegment(ALL, inA + a4, ORDER), s4);
          s5 = weights.lanewise(FMA, LANES.fromMemorySegment(ALL, inA + a5, ORDER), s5);
          inA += walk.aStep();
          inB += walk.bStep();
          if (inB == end) {
            break;
          }
        }
      } while (++segment < walk.offsets().length);
      long to = (c + at) & ADDRESS_BITS;
      s0.intoMemorySegment(ALL, to, ORDER);
      s1.intoMemorySegment(ALL, to + c1, ORDER);
      s2.intoMemorySegment(ALL, to + c2, ORDER);
      s3.intoMemorySegment(ALL, to + c3, ORDER);
      s4.intoMemorySegment(ALL, to + c4, ORDER);
      s5.intoMemorySegment(ALL, to + c5, ORDER);
      at += Species.BYTES;
    } while (at < ROW_BYTES);
  }
}
