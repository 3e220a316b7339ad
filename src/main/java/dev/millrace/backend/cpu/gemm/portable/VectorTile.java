package dev.millrace.backend.cpu.gemm.portable;

import static dev.millrace.backend.cpu.task.RawMemory.ADDRESS_BITS;
import static dev.millrace.backend.cpu.task.RawMemory.ALL;
import static dev.millrace.backend.cpu.vector.Species.ORDER;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static jdk.incubator.vector.VectorOperators.FMA;

import dev.millrace.backend.cpu.vector.Specializations;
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
 * The product's micro-kernel: up to 6 rows by 4 vectors of sums, each in a register. It is a
 * template for {@link Specializations}, and the JIT drops the sums that a copy does not store.
 *
 * <p>It is written out because C2 stops inlining in a method of this size, except what the JDK
 * forces it to. A vector that went through a helper of ours would be an object on the heap.
 */
final class VectorTile implements TileKernel {
  static final int ROWS = 6;
  static final int LOW_ROWS = 3;
  static final int MAX_VECTORS = 4;

  /** The constants of a copy. One that is not tall has {@link #LOW_ROWS}. */
  record Form(int elementBytes, boolean isTall, int vectors) {}

  private static final Form FORM = Specializations.constants(MethodHandles.lookup(), Form.class);
  private static final VectorSpecies<Number> LANES = Species.reals(FORM.elementBytes());
  private static final boolean TALL = FORM.isTall();
  private static final int VECTORS = FORM.vectors();
  private static final int COLUMN_1 = Math.min(1, VECTORS - 1) * Species.BYTES;
  private static final int COLUMN_2 = Math.min(2, VECTORS - 1) * Species.BYTES;
  private static final int COLUMN_3 = Math.min(3, VECTORS - 1) * Species.BYTES;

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
    Vector<Number> s00 = LANES.fromMemorySegment(ALL, from0, ORDER);
    Vector<Number> s01 = LANES.fromMemorySegment(ALL, from0 + COLUMN_1, ORDER);
    Vector<Number> s02 = LANES.fromMemorySegment(ALL, from0 + COLUMN_2, ORDER);
    Vector<Number> s03 = LANES.fromMemorySegment(ALL, from0 + COLUMN_3, ORDER);
    Vector<Number> s10 = LANES.fromMemorySegment(ALL, from1, ORDER);
    Vector<Number> s11 = LANES.fromMemorySegment(ALL, from1 + COLUMN_1, ORDER);
    Vector<Number> s12 = LANES.fromMemorySegment(ALL, from1 + COLUMN_2, ORDER);
    Vector<Number> s13 = LANES.fromMemorySegment(ALL, from1 + COLUMN_3, ORDER);
    Vector<Number> s20 = LANES.fromMemorySegment(ALL, from2, ORDER);
    Vector<Number> s21 = LANES.fromMemorySegment(ALL, from2 + COLUMN_1, ORDER);
    Vector<Number> s22 = LANES.fromMemorySegment(ALL, from2 + COLUMN_2, ORDER);
    Vector<Number> s23 = LANES.fromMemorySegment(ALL, from2 + COLUMN_3, ORDER);
    Vector<Number> s30 = LANES.fromMemorySegment(ALL, from3, ORDER);
    Vector<Number> s31 = LANES.fromMemorySegment(ALL, from3 + COLUMN_1, ORDER);
    Vector<Number> s32 = LANES.fromMemorySegment(ALL, from3 + COLUMN_2, ORDER);
    Vector<Number> s33 = LANES.fromMemorySegment(ALL, from3 + COLUMN_3, ORDER);
    Vector<Number> s40 = LANES.fromMemorySegment(ALL, from4, ORDER);
    Vector<Number> s41 = LANES.fromMemorySegment(ALL, from4 + COLUMN_1, ORDER);
    Vector<Number> s42 = LANES.fromMemorySegment(ALL, from4 + COLUMN_2, ORDER);
    Vector<Number> s43 = LANES.fromMemorySegment(ALL, from4 + COLUMN_3, ORDER);
    Vector<Number> s50 = LANES.fromMemorySegment(ALL, from5, ORDER);
    Vector<Number> s51 = LANES.fromMemorySegment(ALL, from5 + COLUMN_1, ORDER);
    Vector<Number> s52 = LANES.fromMemorySegment(ALL, from5 + COLUMN_2, ORDER);
    Vector<Number> s53 = LANES.fromMemorySegment(ALL, from5 + COLUMN_3, ORDER);

    long a1 = (Math.min(1, last) * walk.aRow()) & ADDRESS_BITS;
    long a2 = (Math.min(2, last) * walk.aRow()) & ADDRESS_BITS;
    long a3 = (Math.min(3, last) * walk.aRow()) & ADDRESS_BITS;
    long a4 = (Math.min(4, last) * walk.aRow()) & ADDRESS_BITS;
    long a5 = (Math.min(5, last) * walk.aRow()) & ADDRESS_BITS;
    long aStep = walk.aStep();
    long bStep = walk.bStep();
    long inB = b;
    try {
      for (int segment = 0; segment < walk.offsets().length; segment++) {
        long inA = a + starts[segment];
        long left = walk.steps();
        do {
          inA &= ADDRESS_BITS;
          inB &= ADDRESS_BITS;
          Vector<Number> b0 = LANES.fromMemorySegment(ALL, inB, ORDER);
          Vector<Number> b1 = LANES.fromMemorySegment(ALL, inB + COLUMN_1, ORDER);
          Vector<Number> b2 = LANES.fromMemorySegment(ALL, inB + COLUMN_2, ORDER);
          Vector<Number> b3 = LANES.fromMemorySegment(ALL, inB + COLUMN_3, ORDER);
          Vector<Number> x = (Vector<Number>) BROADCAST.invokeExact(inA);
          s00 = x.lanewise(FMA, b0, s00);
          s01 = x.lanewise(FMA, b1, s01);
          s02 = x.lanewise(FMA, b2, s02);
          s03 = x.lanewise(FMA, b3, s03);
          x = (Vector<Number>) BROADCAST.invokeExact(inA + a1);
          s10 = x.lanewise(FMA, b0, s10);
          s11 = x.lanewise(FMA, b1, s11);
          s12 = x.lanewise(FMA, b2, s12);
          s13 = x.lanewise(FMA, b3, s13);
          x = (Vector<Number>) BROADCAST.invokeExact(inA + a2);
          s20 = x.lanewise(FMA, b0, s20);
          s21 = x.lanewise(FMA, b1, s21);
          s22 = x.lanewise(FMA, b2, s22);
          s23 = x.lanewise(FMA, b3, s23);
          if (TALL) {
            x = (Vector<Number>) BROADCAST.invokeExact(inA + a3);
            s30 = x.lanewise(FMA, b0, s30);
            s31 = x.lanewise(FMA, b1, s31);
            s32 = x.lanewise(FMA, b2, s32);
            s33 = x.lanewise(FMA, b3, s33);
            x = (Vector<Number>) BROADCAST.invokeExact(inA + a4);
            s40 = x.lanewise(FMA, b0, s40);
            s41 = x.lanewise(FMA, b1, s41);
            s42 = x.lanewise(FMA, b2, s42);
            s43 = x.lanewise(FMA, b3, s43);
            x = (Vector<Number>) BROADCAST.invokeExact(inA + a5);
            s50 = x.lanewise(FMA, b0, s50);
            s51 = x.lanewise(FMA, b1, s51);
            s52 = x.lanewise(FMA, b2, s52);
            s53 = x.lanewise(FMA, b3, s53);
          }
          inA += aStep;
          inB += bStep;
        } while (--left != 0);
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
    s20.intoMemorySegment(ALL, c2, ORDER);
    if (VECTORS > 1) {
      s01.intoMemorySegment(ALL, c0 + COLUMN_1, ORDER);
      s11.intoMemorySegment(ALL, c1 + COLUMN_1, ORDER);
      s21.intoMemorySegment(ALL, c2 + COLUMN_1, ORDER);
    }
    if (VECTORS > 2) {
      s02.intoMemorySegment(ALL, c0 + COLUMN_2, ORDER);
      s12.intoMemorySegment(ALL, c1 + COLUMN_2, ORDER);
      s22.intoMemorySegment(ALL, c2 + COLUMN_2, ORDER);
    }
    if (VECTORS > 3) {
      s03.intoMemorySegment(ALL, c0 + COLUMN_3, ORDER);
      s13.intoMemorySegment(ALL, c1 + COLUMN_3, ORDER);
      s23.intoMemorySegment(ALL, c2 + COLUMN_3, ORDER);
    }
    if (!TALL) {
      return;
    }
    s30.intoMemorySegment(ALL, c3, ORDER);
    s40.intoMemorySegment(ALL, c4, ORDER);
    s50.intoMemorySegment(ALL, c5, ORDER);
    if (VECTORS > 1) {
      s31.intoMemorySegment(ALL, c3 + COLUMN_1, ORDER);
      s41.intoMemorySegment(ALL, c4 + COLUMN_1, ORDER);
      s51.intoMemorySegment(ALL, c5 + COLUMN_1, ORDER);
    }
    if (VECTORS > 2) {
      s32.intoMemorySegment(ALL, c3 + COLUMN_2, ORDER);
      s42.intoMemorySegment(ALL, c4 + COLUMN_2, ORDER);
      s52.intoMemorySegment(ALL, c5 + COLUMN_2, ORDER);
    }
    if (VECTORS > 3) {
      s33.intoMemorySegment(ALL, c3 + COLUMN_3, ORDER);
      s43.intoMemorySegment(ALL, c4 + COLUMN_3, ORDER);
      s53.intoMemorySegment(ALL, c5 + COLUMN_3, ORDER);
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
