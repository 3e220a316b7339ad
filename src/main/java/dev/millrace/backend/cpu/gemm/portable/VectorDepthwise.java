package dev.millrace.backend.cpu.gemm.portable;

import static dev.millrace.backend.cpu.task.RawMemory.ADDRESS_BITS;
import static dev.millrace.backend.cpu.task.RawMemory.ALL;
import static dev.millrace.backend.cpu.vector.Species.ORDER;
import static jdk.incubator.vector.VectorOperators.FMA;

import dev.millrace.backend.cpu.vector.Specializations;
import dev.millrace.backend.cpu.vector.Species;
import java.lang.invoke.MethodHandles;
import jdk.incubator.vector.Vector;
import jdk.incubator.vector.VectorSpecies;

/**
 * Six pixels of a depthwise convolution, a vector of features at a time. It is a template for
 * {@link Specializations}, and written out as {@link VectorTile} is.
 */
final class VectorDepthwise implements TileKernel {
  /** The constants of a copy. */
  record Form(int elementBytes, int vectors) {}

  private static final Form FORM = Specializations.constants(MethodHandles.lookup(), Form.class);
  private static final VectorSpecies<Number> LANES = Species.reals(FORM.elementBytes());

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
    for (int at = 0; at < FORM.vectors() * Species.BYTES; at += Species.BYTES) {
      oneVector(walk, starts, a + at, b + at, before + at, beforeRow, c + at, cRow, rows - 1);
    }
  }

  private static void oneVector(
      DepthWalk walk,
      long[] starts,
      long a,
      long b,
      long before,
      long beforeRow,
      long c,
      long cRow,
      int last) {
    Vector<Number> s0 = LANES.fromMemorySegment(ALL, before, ORDER);
    Vector<Number> s1 = LANES.fromMemorySegment(ALL, before + Math.min(1, last) * beforeRow, ORDER);
    Vector<Number> s2 = LANES.fromMemorySegment(ALL, before + Math.min(2, last) * beforeRow, ORDER);
    Vector<Number> s3 = LANES.fromMemorySegment(ALL, before + Math.min(3, last) * beforeRow, ORDER);
    Vector<Number> s4 = LANES.fromMemorySegment(ALL, before + Math.min(4, last) * beforeRow, ORDER);
    Vector<Number> s5 = LANES.fromMemorySegment(ALL, before + Math.min(5, last) * beforeRow, ORDER);
    long a1 = (Math.min(1, last) * walk.aRow()) & ADDRESS_BITS;
    long a2 = (Math.min(2, last) * walk.aRow()) & ADDRESS_BITS;
    long a3 = (Math.min(3, last) * walk.aRow()) & ADDRESS_BITS;
    long a4 = (Math.min(4, last) * walk.aRow()) & ADDRESS_BITS;
    long a5 = (Math.min(5, last) * walk.aRow()) & ADDRESS_BITS;
    long inB = b;
    for (int segment = 0; segment < walk.offsets().length; segment++) {
      long inA = a + starts[segment];
      long end = inB + walk.segmentBytes();
      while (true) {
        inA &= ADDRESS_BITS;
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
    }
    s0.intoMemorySegment(ALL, c, ORDER);
    s1.intoMemorySegment(ALL, c + Math.min(1, last) * cRow, ORDER);
    s2.intoMemorySegment(ALL, c + Math.min(2, last) * cRow, ORDER);
    s3.intoMemorySegment(ALL, c + Math.min(3, last) * cRow, ORDER);
    s4.intoMemorySegment(ALL, c + Math.min(4, last) * cRow, ORDER);
    s5.intoMemorySegment(ALL, c + Math.min(5, last) * cRow, ORDER);
  }
}
