package dev.millrace.backend.cpu.gemm.portable;

import static dev.millrace.backend.cpu.vector.Species.ORDER;
import static dev.millrace.device.host.RawMemory.ADDRESS_BITS;
import static dev.millrace.device.host.RawMemory.ALL;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static jdk.incubator.vector.VectorOperators.FMA;

import dev.millrace.backend.cpu.vector.KernelTemplate;
import dev.millrace.backend.cpu.vector.Species;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.VarHandle;
import jdk.incubator.vector.DoubleVector;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.Vector;
import jdk.incubator.vector.VectorSpecies;

/**
 * The product's micro-kernel: up to 6 rows by 4 vectors of sums, each in a register. It is a {@link
 * KernelTemplate}.
 *
 * <p>It is written out because C2 stops inlining in a method of this size, except what the JDK
 * forces it to. A vector that went through a helper of ours would be an object on the heap.
 */
final class VectorTile implements TileKernel {
  static final int ROWS = 6;
  static final int MAX_VECTORS = 4;

  /** The constants of a copy. Its rows are 2, 4 or 6. */
  record Form(int elementBytes, int rows, int vectors) {}

  private static final Form FORM = KernelTemplate.constants(MethodHandles.lookup(), Form.class);
  private static final VectorSpecies<Number> LANES = Species.reals(FORM.elementBytes());
  private static final boolean FOUR = FORM.rows() >= 4;
  private static final boolean SIX = FORM.rows() >= 6;
  private static final boolean HAS_1 = FORM.vectors() > 1;
  private static final boolean HAS_2 = FORM.vectors() > 2;
  private static final boolean HAS_3 = FORM.vectors() > 3;
  private static final int AT_1 = Species.BYTES;
  private static final int AT_2 = 2 * Species.BYTES;
  private static final int AT_3 = 3 * Species.BYTES;

  /** Stands for the vectors that a copy lacks. */
  private static final Vector<Number> NONE = LANES.zero();

  /** Fills a vector with the element at an address. Unlike a method, a handle is always inlined. */
  private static final MethodHandle BROADCAST = broadcast();

  @SuppressWarnings("unchecked") // The handle gives vectors of LANES.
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
    long from0 = before & ADDRESS_BITS;
    long from1 = (before + Math.min(1, last) * beforeRow) & ADDRESS_BITS;
    long from2 = (before + Math.min(2, last) * beforeRow) & ADDRESS_BITS;
    long from3 = (before + Math.min(3, last) * beforeRow) & ADDRESS_BITS;
    long from4 = (before + Math.min(4, last) * beforeRow) & ADDRESS_BITS;
    long from5 = (before + Math.min(5, last) * beforeRow) & ADDRESS_BITS;
    var s00 = LANES.fromMemorySegment(ALL, from0, ORDER);
    var s01 = HAS_1 ? LANES.fromMemorySegment(ALL, from0 + AT_1, ORDER) : NONE;
    var s02 = HAS_2 ? LANES.fromMemorySegment(ALL, from0 + AT_2, ORDER) : NONE;
    var s03 = HAS_3 ? LANES.fromMemorySegment(ALL, from0 + AT_3, ORDER) : NONE;
    var s10 = LANES.fromMemorySegment(ALL, from1, ORDER);
    var s11 = HAS_1 ? LANES.fromMemorySegment(ALL, from1 + AT_1, ORDER) : NONE;
    var s12 = HAS_2 ? LANES.fromMemorySegment(ALL, from1 + AT_2, ORDER) : NONE;
    var s13 = HAS_3 ? LANES.fromMemorySegment(ALL, from1 + AT_3, ORDER) : NONE;
    var s20 = FOUR ? LANES.fromMemorySegment(ALL, from2, ORDER) : NONE;
    var s21 = FOUR && HAS_1 ? LANES.fromMemorySegment(ALL, from2 + AT_1, ORDER) : NONE;
    var s22 = FOUR && HAS_2 ? LANES.fromMemorySegment(ALL, from2 + AT_2, ORDER) : NONE;
    var s23 = FOUR && HAS_3 ? LANES.fromMemorySegment(ALL, from2 + AT_3, ORDER) : NONE;
    var s30 = FOUR ? LANES.fromMemorySegment(ALL, from3, ORDER) : NONE;
    var s31 = FOUR && HAS_1 ? LANES.fromMemorySegment(ALL, from3 + AT_1, ORDER) : NONE;
    var s32 = FOUR && HAS_2 ? LANES.fromMemorySegment(ALL, from3 + AT_2, ORDER) : NONE;
    var s33 = FOUR && HAS_3 ? LANES.fromMemorySegment(ALL, from3 + AT_3, ORDER) : NONE;
    var s40 = SIX ? LANES.fromMemorySegment(ALL, from4, ORDER) : NONE;
    var s41 = SIX && HAS_1 ? LANES.fromMemorySegment(ALL, from4 + AT_1, ORDER) : NONE;
    var s42 = SIX && HAS_2 ? LANES.fromMemorySegment(ALL, from4 + AT_2, ORDER) : NONE;
    var s43 = SIX && HAS_3 ? LANES.fromMemorySegment(ALL, from4 + AT_3, ORDER) : NONE;
    var s50 = SIX ? LANES.fromMemorySegment(ALL, from5, ORDER) : NONE;
    var s51 = SIX && HAS_1 ? LANES.fromMemorySegment(ALL, from5 + AT_1, ORDER) : NONE;
    var s52 = SIX && HAS_2 ? LANES.fromMemorySegment(ALL, from5 + AT_2, ORDER) : NONE;
    var s53 = SIX && HAS_3 ? LANES.fromMemorySegment(ALL, from5 + AT_3, ORDER) : NONE;

    long a1 = (Math.min(1, last) * walk.aRow()) & ADDRESS_BITS;
    long a2 = (Math.min(2, last) * walk.aRow()) & ADDRESS_BITS;
    long a3 = (Math.min(3, last) * walk.aRow()) & ADDRESS_BITS;
    long a4 = (Math.min(4, last) * walk.aRow()) & ADDRESS_BITS;
    long a5 = (Math.min(5, last) * walk.aRow()) & ADDRESS_BITS;
    long segmentBytes = walk.segmentBytes();
    long aStep = walk.aStep();
    long bStep = walk.bStep();
    long inB = b;
    try {
      for (int segment = 0; segment < walk.offsets().length; segment++) {
        long inA = a + starts[segment];
        long end = inB + segmentBytes;
        while (true) {
          inA &= ADDRESS_BITS;
          inB &= ADDRESS_BITS;
          var b0 = LANES.fromMemorySegment(ALL, inB, ORDER);
          var b1 = HAS_1 ? LANES.fromMemorySegment(ALL, inB + AT_1, ORDER) : NONE;
          var b2 = HAS_2 ? LANES.fromMemorySegment(ALL, inB + AT_2, ORDER) : NONE;
          var b3 = HAS_3 ? LANES.fromMemorySegment(ALL, inB + AT_3, ORDER) : NONE;
          var x = (Vector<Number>) BROADCAST.invokeExact(inA);
          s00 = x.lanewise(FMA, b0, s00);
          s01 = HAS_1 ? x.lanewise(FMA, b1, s01) : NONE;
          s02 = HAS_2 ? x.lanewise(FMA, b2, s02) : NONE;
          s03 = HAS_3 ? x.lanewise(FMA, b3, s03) : NONE;
          x = (Vector<Number>) BROADCAST.invokeExact(inA + a1);
          s10 = x.lanewise(FMA, b0, s10);
          s11 = HAS_1 ? x.lanewise(FMA, b1, s11) : NONE;
          s12 = HAS_2 ? x.lanewise(FMA, b2, s12) : NONE;
          s13 = HAS_3 ? x.lanewise(FMA, b3, s13) : NONE;
          if (FOUR) {
            x = (Vector<Number>) BROADCAST.invokeExact(inA + a2);
            s20 = x.lanewise(FMA, b0, s20);
            s21 = HAS_1 ? x.lanewise(FMA, b1, s21) : NONE;
            s22 = HAS_2 ? x.lanewise(FMA, b2, s22) : NONE;
            s23 = HAS_3 ? x.lanewise(FMA, b3, s23) : NONE;
            x = (Vector<Number>) BROADCAST.invokeExact(inA + a3);
            s30 = x.lanewise(FMA, b0, s30);
            s31 = HAS_1 ? x.lanewise(FMA, b1, s31) : NONE;
            s32 = HAS_2 ? x.lanewise(FMA, b2, s32) : NONE;
            s33 = HAS_3 ? x.lanewise(FMA, b3, s33) : NONE;
          }
          if (SIX) {
            x = (Vector<Number>) BROADCAST.invokeExact(inA + a4);
            s40 = x.lanewise(FMA, b0, s40);
            s41 = HAS_1 ? x.lanewise(FMA, b1, s41) : NONE;
            s42 = HAS_2 ? x.lanewise(FMA, b2, s42) : NONE;
            s43 = HAS_3 ? x.lanewise(FMA, b3, s43) : NONE;
            x = (Vector<Number>) BROADCAST.invokeExact(inA + a5);
            s50 = x.lanewise(FMA, b0, s50);
            s51 = HAS_1 ? x.lanewise(FMA, b1, s51) : NONE;
            s52 = HAS_2 ? x.lanewise(FMA, b2, s52) : NONE;
            s53 = HAS_3 ? x.lanewise(FMA, b3, s53) : NONE;
          }
          inA += aStep;
          inB += bStep;
          if (inB == end) {
            break;
          }
        }
      }
    } catch (Throwable e) {
      throw new IllegalStateException("cannot read a factor", e);
    }

    long c0 = c & ADDRESS_BITS;
    long c1 = (c + Math.min(1, last) * cRow) & ADDRESS_BITS;
    long c2 = (c + Math.min(2, last) * cRow) & ADDRESS_BITS;
    long c3 = (c + Math.min(3, last) * cRow) & ADDRESS_BITS;
    long c4 = (c + Math.min(4, last) * cRow) & ADDRESS_BITS;
    long c5 = (c + Math.min(5, last) * cRow) & ADDRESS_BITS;
    s00.intoMemorySegment(ALL, c0, ORDER);
    s10.intoMemorySegment(ALL, c1, ORDER);
    if (HAS_1) {
      s01.intoMemorySegment(ALL, c0 + AT_1, ORDER);
      s11.intoMemorySegment(ALL, c1 + AT_1, ORDER);
    }
    if (HAS_2) {
      s02.intoMemorySegment(ALL, c0 + AT_2, ORDER);
      s12.intoMemorySegment(ALL, c1 + AT_2, ORDER);
    }
    if (HAS_3) {
      s03.intoMemorySegment(ALL, c0 + AT_3, ORDER);
      s13.intoMemorySegment(ALL, c1 + AT_3, ORDER);
    }
    if (FOUR) {
      s20.intoMemorySegment(ALL, c2, ORDER);
      s30.intoMemorySegment(ALL, c3, ORDER);
    }
    if (FOUR && HAS_1) {
      s21.intoMemorySegment(ALL, c2 + AT_1, ORDER);
      s31.intoMemorySegment(ALL, c3 + AT_1, ORDER);
    }
    if (FOUR && HAS_2) {
      s22.intoMemorySegment(ALL, c2 + AT_2, ORDER);
      s32.intoMemorySegment(ALL, c3 + AT_2, ORDER);
    }
    if (FOUR && HAS_3) {
      s23.intoMemorySegment(ALL, c2 + AT_3, ORDER);
      s33.intoMemorySegment(ALL, c3 + AT_3, ORDER);
    }
    if (SIX) {
      s40.intoMemorySegment(ALL, c4, ORDER);
      s50.intoMemorySegment(ALL, c5, ORDER);
    }
    if (SIX && HAS_1) {
      s41.intoMemorySegment(ALL, c4 + AT_1, ORDER);
      s51.intoMemorySegment(ALL, c5 + AT_1, ORDER);
    }
    if (SIX && HAS_2) {
      s42.intoMemorySegment(ALL, c4 + AT_2, ORDER);
      s52.intoMemorySegment(ALL, c5 + AT_2, ORDER);
    }
    if (SIX && HAS_3) {
      s43.intoMemorySegment(ALL, c4 + AT_3, ORDER);
      s53.intoMemorySegment(ALL, c5 + AT_3, ORDER);
    }
  }

  private static MethodHandle broadcast() {
    boolean isWide = FORM.elementBytes() == Double.BYTES;
    ValueLayout element = isWide ? JAVA_DOUBLE_UNALIGNED : JAVA_FLOAT_UNALIGNED;
    Class<?> vector = isWide ? DoubleVector.class : FloatVector.class;
    MethodHandle read = element.varHandle().toMethodHandle(VarHandle.AccessMode.GET).bindTo(ALL);
    try {
      MethodType type = MethodType.methodType(vector, VectorSpecies.class, element.carrier());
      MethodHandle fill = MethodHandles.lookup().findStatic(vector, "broadcast", type);
      return MethodHandles.filterReturnValue(read, fill.bindTo(LANES))
          .asType(MethodType.methodType(Vector.class, long.class));
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("the Vector API has changed", e);
    }
  }
}
