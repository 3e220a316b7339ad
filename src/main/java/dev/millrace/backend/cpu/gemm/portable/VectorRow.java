package dev.millrace.backend.cpu.gemm.portable;

import static dev.millrace.backend.cpu.task.RawMemory.ADDRESS_BITS;
import static dev.millrace.backend.cpu.task.RawMemory.ALL;
import static dev.millrace.backend.cpu.vector.Species.FLOATS;
import static dev.millrace.backend.cpu.vector.Species.INTS;
import static dev.millrace.backend.cpu.vector.Species.ORDER;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static jdk.incubator.vector.VectorOperators.FMA;

import dev.millrace.backend.cpu.vector.Specializations;
import dev.millrace.backend.cpu.vector.Species;
import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.tensor.ElementType;
import java.lang.invoke.MethodHandles;
import jdk.incubator.vector.ByteVector;
import jdk.incubator.vector.DoubleVector;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.ShortVector;
import jdk.incubator.vector.Vector;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorSpecies;

/** One row by up to 4 vectors, as a template for {@link Specializations}. */
final class VectorRow implements RowKernel {
  /**
   * The constants of a copy.
   *
   * @param layout with no more detail than the code depends on
   */
  record Form(RightFactor layout, int vectors) {
    static Form of(RightFactor layout, int vectors) {
      int width = layout.hasNibbles() || layout.isScaled() ? layout.panelColumns() : 0;
      return new Form(
          new RightFactor(layout.type(), width, layout.isScaled() ? 1 : 0, layout.hasZeroPoints()),
          vectors);
    }
  }

  private static final Form FORM = Specializations.constants(MethodHandles.lookup(), Form.class);
  private static final ElementType TYPE = FORM.layout().type();
  private static final int VECTORS = FORM.vectors();
  private static final boolean DOUBLES = TYPE == ElementType.F64;
  private static final boolean NARROW = TYPE.bits() < Float.SIZE;
  private static final boolean SIGNED = TYPE.isSigned();
  private static final boolean NIBBLES = FORM.layout().hasNibbles();
  private static final boolean SCALED = FORM.layout().isScaled();
  private static final boolean ZERO_POINTS = FORM.layout().hasZeroPoints();
  private static final int PANEL = FORM.layout().panelColumns();
  private static final int COLUMNS = FLOATS.length();
  private static final VectorSpecies<Number> LANES = Species.reals(DOUBLES ? 8 : 4);
  private static final Vector<Number> NONE = LANES.zero();
  private static final VectorSpecies<Short> SHORTS = Species.narrow(short.class, Short.SIZE);
  private static final VectorSpecies<Byte> BYTES = Species.narrow(byte.class, Byte.SIZE);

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
    Vector<Number> s0 = LANES.broadcast(0);
    Vector<Number> s1 = VECTORS > 1 ? s0 : NONE;
    Vector<Number> s2 = VECTORS > 2 ? s0 : NONE;
    Vector<Number> s3 = VECTORS > 3 ? s0 : NONE;
    long inB = b;
    for (int segment = 0; segment < walk.offsets().length; segment++) {
      long header = inB & ADDRESS_BITS;
      long inA = a + starts[segment];
      inB += walk.headerBytes();
      long end = inB + walk.segmentBytes();
      while (true) {
        inB &= ADDRESS_BITS;
        Vector<Number> b0 = read(inB, header, 0);
        Vector<Number> b1 = VECTORS > 1 ? read(inB, header, 1) : b0;
        Vector<Number> b2 = VECTORS > 2 ? read(inB, header, 2) : b0;
        Vector<Number> b3 = VECTORS > 3 ? read(inB, header, 3) : b0;
        Vector<Number> x =
            DOUBLES
                ? DoubleVector.broadcast(
                        LANES.check(double.class), ALL.get(JAVA_DOUBLE_UNALIGNED, inA))
                    .check(LANES)
                : FloatVector.broadcast(FLOATS, ALL.get(JAVA_FLOAT_UNALIGNED, inA)).check(LANES);
        s0 = x.lanewise(FMA, b0, s0);
        s1 = VECTORS > 1 ? x.lanewise(FMA, b1, s1) : NONE;
        s2 = VECTORS > 2 ? x.lanewise(FMA, b2, s2) : NONE;
        s3 = VECTORS > 3 ? x.lanewise(FMA, b3, s3) : NONE;
        inA += walk.aStep();
        inB += walk.bStep();
        if (inB == end) {
          break;
        }
      }
    }
    s0.add(LANES.fromMemorySegment(ALL, before, ORDER)).intoMemorySegment(ALL, c, ORDER);
    if (VECTORS > 1) {
      long at = Species.BYTES;
      s1.add(LANES.fromMemorySegment(ALL, before + at, ORDER))
          .intoMemorySegment(ALL, c + at, ORDER);
    }
    if (VECTORS > 2) {
      long at = 2L * Species.BYTES;
      s2.add(LANES.fromMemorySegment(ALL, before + at, ORDER))
          .intoMemorySegment(ALL, c + at, ORDER);
    }
    if (VECTORS > 3) {
      long at = 3L * Species.BYTES;
      s3.add(LANES.fromMemorySegment(ALL, before + at, ORDER))
          .intoMemorySegment(ALL, c + at, ORDER);
    }
  }

  @Override
  public void widen(long from, long fromRow, long header, long to, long toRow, long rows) {
    for (long row = 0; row < rows; row++) {
      long source = (from + row * fromRow) & ADDRESS_BITS;
      long target = (to + row * toRow) & ADDRESS_BITS;
      Vector<Number> b0 = read(source, header, 0);
      Vector<Number> b1 = VECTORS > 1 ? read(source, header, 1) : b0;
      Vector<Number> b2 = VECTORS > 2 ? read(source, header, 2) : b0;
      Vector<Number> b3 = VECTORS > 3 ? read(source, header, 3) : b0;
      b0.intoMemorySegment(ALL, target, ORDER);
      if (VECTORS > 1) {
        b1.intoMemorySegment(ALL, target + Species.BYTES, ORDER);
      }
      if (VECTORS > 2) {
        b2.intoMemorySegment(ALL, target + 2L * Species.BYTES, ORDER);
      }
      if (VECTORS > 3) {
        b3.intoMemorySegment(ALL, target + 3L * Species.BYTES, ORDER);
      }
    }
  }

  /** Its calls come first in their methods, while C2 still inlines. */
  private static Vector<Number> read(long row, long header, int vector) {
    if (!NARROW) {
      return LANES.fromMemorySegment(ALL, row + (long) vector * Species.BYTES, ORDER);
    }
    int column = vector * COLUMNS;
    if (TYPE == ElementType.BF16 || TYPE == ElementType.F16) {
      IntVector bits =
          (IntVector)
              ShortVector.fromMemorySegment(SHORTS, ALL, row + 2L * column, ORDER)
                  .convertShape(VectorOperators.S2I, INTS, 0);
      return (TYPE == ElementType.F16
              ? fromHalves(bits)
              : bits.lanewise(VectorOperators.LSHL, 16).reinterpretAsFloats())
          .check(LANES);
    }
    FloatVector value = (FloatVector) integers(row, column).convert(VectorOperators.I2F, 0);
    if (ZERO_POINTS) {
      value =
          value.sub(
              FloatVector.fromMemorySegment(FLOATS, ALL, header + 4L * (PANEL + column), ORDER));
    }
    if (SCALED) {
      value = value.mul(FloatVector.fromMemorySegment(FLOATS, ALL, header + 4L * column, ORDER));
    }
    return value.check(LANES);
  }

  private static IntVector integers(long row, int column) {
    boolean isHigh = NIBBLES && column >= PANEL / 2;
    IntVector bytes =
        (IntVector)
            ByteVector.fromMemorySegment(BYTES, ALL, row + column - (isHigh ? PANEL / 2 : 0), ORDER)
                .convertShape(VectorOperators.B2I, INTS, 0);
    if (NIBBLES) {
      return bytes
          .lanewise(VectorOperators.LSHL, isHigh ? 24 : 28)
          .lanewise(SIGNED ? VectorOperators.ASHR : VectorOperators.LSHR, 28);
    }
    return SIGNED ? bytes : bytes.and(0xFF);
  }

  /** The product moves the exponent's bias. What was an infinity or a NaN is then at least 2^16. */
  private static FloatVector fromHalves(IntVector signExtended) {
    IntVector moved = signExtended.lanewise(VectorOperators.LSHL, 13).and(0x8FFF_FFFF);
    FloatVector finite = moved.reinterpretAsFloats().mul(0x1p112f);
    return finite.blend(
        moved.or(0x7F80_0000).reinterpretAsFloats(),
        finite.abs().compare(VectorOperators.GE, 0x1p16f));
  }
}
