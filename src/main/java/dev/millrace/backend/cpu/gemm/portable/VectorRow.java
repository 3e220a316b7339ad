package dev.millrace.backend.cpu.gemm.portable;

import static dev.millrace.backend.cpu.vector.Species.FLOATS;
import static dev.millrace.backend.cpu.vector.Species.INTS;
import static dev.millrace.backend.cpu.vector.Species.ORDER;
import static dev.millrace.device.host.RawMemory.ADDRESS_BITS;
import static dev.millrace.device.host.RawMemory.ALL;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static jdk.incubator.vector.VectorOperators.ASHR;
import static jdk.incubator.vector.VectorOperators.B2I;
import static jdk.incubator.vector.VectorOperators.FMA;
import static jdk.incubator.vector.VectorOperators.GE;
import static jdk.incubator.vector.VectorOperators.I2F;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LSHR;
import static jdk.incubator.vector.VectorOperators.S2I;

import dev.millrace.backend.cpu.vector.KernelTemplate;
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
import jdk.incubator.vector.VectorSpecies;

/**
 * One row by up to 4 vectors, which reads a B of any type. So it also widens B for taller tiles. It
 * is a {@link KernelTemplate}, without helpers as {@link VectorTile} is.
 */
final class VectorRow implements TileKernel {
  /**
   * The constants of a copy.
   *
   * @param layout with no more detail than the code depends on
   * @param onlyWidens whether it multiplies nothing, and writes each row of B as a row of C
   */
  record Form(RightFactor layout, int vectors, boolean onlyWidens) {
    static Form of(RightFactor layout, int vectors, boolean onlyWidens) {
      int width = layout.hasNibbles() || layout.isScaled() ? layout.panelColumns() : 0;
      return new Form(
          new RightFactor(layout.type(), width, layout.isScaled() ? 1 : 0, layout.hasZeroPoints()),
          vectors,
          onlyWidens);
    }
  }

  private static final Form FORM = KernelTemplate.constants(MethodHandles.lookup(), Form.class);
  private static final int VECTORS = FORM.vectors();
  private static final boolean MULTIPLIES = !FORM.onlyWidens();
  private static final ElementType TYPE = FORM.layout().type();
  private static final int BITS = TYPE.bits();
  private static final boolean SIGNED = TYPE.isSigned();
  private static final boolean NIBBLES = FORM.layout().hasNibbles();
  private static final boolean SCALED = FORM.layout().isScaled();
  private static final boolean ZERO_POINTS = FORM.layout().hasZeroPoints();
  private static final int PANEL = FORM.layout().panelColumns();
  private static final int COLUMNS = FLOATS.length();
  private static final VectorSpecies<Number> LANES = Species.reals(BITS == Double.SIZE ? 8 : 4);
  private static final VectorSpecies<Double> DOUBLES = FLOATS.withLanes(double.class);
  private static final VectorSpecies<Short> SHORTS = Species.narrow(short.class, Short.SIZE);
  private static final VectorSpecies<Byte> BYTES = Species.narrow(byte.class, Byte.SIZE);
  private static final Vector<Number> NONE = LANES.zero();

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
    var s0 = MULTIPLIES ? LANES.fromMemorySegment(ALL, before, ORDER) : NONE;
    var s1 =
        MULTIPLIES && VECTORS > 1
            ? LANES.fromMemorySegment(ALL, before + Species.BYTES, ORDER)
            : NONE;
    var s2 =
        MULTIPLIES && VECTORS > 2
            ? LANES.fromMemorySegment(ALL, before + 2L * Species.BYTES, ORDER)
            : NONE;
    var s3 =
        MULTIPLIES && VECTORS > 3
            ? LANES.fromMemorySegment(ALL, before + 3L * Species.BYTES, ORDER)
            : NONE;
    long inB = b;
    long inC = c;
    for (int segment = 0; segment < walk.offsets().length; segment++) {
      long header = inB & ADDRESS_BITS;
      long inA = a + starts[segment];
      inB += walk.headerBytes();
      long end = inB + walk.segmentBytes();
      while (true) {
        inA &= ADDRESS_BITS;
        inB &= ADDRESS_BITS;
        inC &= ADDRESS_BITS;
        Vector<Number> x = NONE;
        if (MULTIPLIES && BITS == Double.SIZE) {
          x = DoubleVector.broadcast(DOUBLES, ALL.get(JAVA_DOUBLE_UNALIGNED, inA)).check(LANES);
        } else if (MULTIPLIES) {
          x = FloatVector.broadcast(FLOATS, ALL.get(JAVA_FLOAT_UNALIGNED, inA)).check(LANES);
        }
        for (int vector = 0; vector < VECTORS; vector++) {
          long column = (long) vector * COLUMNS;
          Vector<Number> factors;
          if (BITS >= Float.SIZE) {
            factors = LANES.fromMemorySegment(ALL, inB + (long) vector * Species.BYTES, ORDER);
          } else if (BITS == Short.SIZE) {
            IntVector bits =
                (IntVector)
                    ShortVector.fromMemorySegment(SHORTS, ALL, inB + 2 * column, ORDER)
                        .convertShape(S2I, INTS, 0);
            FloatVector value = bits.lanewise(LSHL, 16).reinterpretAsFloats();
            if (TYPE == ElementType.F16) {
              // The product moves the exponent's bias. What was not finite is then at least 2^16.
              IntVector moved = bits.lanewise(LSHL, 13).and(0x8FFF_FFFF);
              FloatVector finite = moved.reinterpretAsFloats().mul(0x1p112f);
              FloatVector special = moved.or(0x7F80_0000).reinterpretAsFloats();
              value = finite.blend(special, finite.abs().compare(GE, 0x1p16f));
            }
            factors = value.check(LANES);
          } else {
            int high = NIBBLES ? (int) column / (PANEL / 2) : 0;
            long at = inB + column - high * (PANEL / 2L);
            IntVector whole =
                (IntVector)
                    ByteVector.fromMemorySegment(BYTES, ALL, at, ORDER).convertShape(B2I, INTS, 0);
            if (NIBBLES) {
              whole = whole.lanewise(LSHL, 28 - 4 * high).lanewise(SIGNED ? ASHR : LSHR, 28);
            } else if (!SIGNED) {
              whole = whole.and(0xFF);
            }
            FloatVector value = (FloatVector) whole.convert(I2F, 0);
            long scales = header + Float.BYTES * column;
            if (ZERO_POINTS) {
              long zeros = scales + (long) Float.BYTES * PANEL;
              value = value.sub(FloatVector.fromMemorySegment(FLOATS, ALL, zeros, ORDER));
            }
            if (SCALED) {
              value = value.mul(FloatVector.fromMemorySegment(FLOATS, ALL, scales, ORDER));
            }
            factors = value.check(LANES);
          }
          if (MULTIPLIES) {
            // The sums take turns at the front. That costs nothing once the JIT has unrolled this.
            var sum = x.lanewise(FMA, factors, s0);
            s0 = VECTORS == 1 ? sum : s1;
            s1 = VECTORS == 2 ? sum : s2;
            s2 = VECTORS == 3 ? sum : s3;
            s3 = VECTORS == 4 ? sum : NONE;
          } else {
            factors.intoMemorySegment(ALL, inC + (long) vector * Species.BYTES, ORDER);
          }
        }
        inA += walk.aStep();
        inB += walk.bStep();
        inC += MULTIPLIES ? 0 : cRow;
        if (inB == end) {
          break;
        }
      }
    }
    if (!MULTIPLIES) {
      return;
    }
    s0.intoMemorySegment(ALL, c, ORDER);
    if (VECTORS > 1) {
      s1.intoMemorySegment(ALL, c + Species.BYTES, ORDER);
    }
    if (VECTORS > 2) {
      s2.intoMemorySegment(ALL, c + 2L * Species.BYTES, ORDER);
    }
    if (VECTORS > 3) {
      s3.intoMemorySegment(ALL, c + 3L * Species.BYTES, ORDER);
    }
  }
}
