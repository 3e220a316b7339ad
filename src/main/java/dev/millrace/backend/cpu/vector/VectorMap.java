package dev.millrace.backend.cpu.vector;

import static dev.millrace.backend.cpu.vector.Species.ORDER;
import static dev.millrace.device.host.RawMemory.ADDRESS_BITS;
import static dev.millrace.device.host.RawMemory.ALL;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import dev.millrace.compiler.kernel.ValueType;
import java.lang.invoke.MethodHandles;
import java.util.List;
import jdk.incubator.vector.Vector;
import jdk.incubator.vector.VectorOperators.Binary;
import jdk.incubator.vector.VectorOperators.Comparison;
import jdk.incubator.vector.VectorOperators.Operator;
import jdk.incubator.vector.VectorOperators.Ternary;
import jdk.incubator.vector.VectorOperators.Unary;
import jdk.incubator.vector.VectorSpecies;
import org.jspecify.annotations.Nullable;

/**
 * A chain of up to three operations of one type, each of which takes the result of the one before.
 * That saves stores and loads, which bound its speed. It is a {@link KernelTemplate}.
 */
final class VectorMap implements LaneKernel {
  static final int MAX_LINKS = 3;

  /**
   * One operation. A comparison is a bound: its right side replaces its left where it holds.
   *
   * @param isReversed whether the result so far is its right side
   */
  record Link(@Nullable Operator op, boolean isReversed) {}

  /**
   * The constants of a copy. The first link takes x and y, the second z, and the third w. Only the
   * first may be unary, a shift or, if it is alone, ternary.
   */
  record Form(ValueType type, List<Link> links) {
    Link link(int number) {
      return number < links.size() ? links.get(number) : new Link(null, false);
    }
  }

  private static final Form FORM = KernelTemplate.constants(MethodHandles.lookup(), Form.class);
  private static final VectorSpecies<Number> LANES = Species.of(FORM.type());
  private static final int LANE_BYTES = LANES.elementSize() / Byte.SIZE;
  private static final @Nullable Operator FIRST = FORM.link(0).op();
  private static final @Nullable Operator SECOND = FORM.link(1).op();
  private static final @Nullable Operator THIRD = FORM.link(2).op();
  private static final boolean SECOND_REVERSED = FORM.link(1).isReversed();
  private static final boolean THIRD_REVERSED = FORM.link(2).isReversed();
  private static final boolean SHIFTS = LaneOperators.isShift(FIRST);

  @Override
  public void run(long result, long x, long y, long z, long w, int uniform, int lanes) {
    int xMask = LaneKernel.mask(uniform, 0);
    int yMask = LaneKernel.mask(uniform, 1);
    int zMask = LaneKernel.mask(uniform, 2);
    int wMask = LaneKernel.mask(uniform, 3);
    long to = result & ADDRESS_BITS;
    long inX = x & ADDRESS_BITS;
    long inY = y & ADDRESS_BITS;
    long inZ = z & ADDRESS_BITS;
    long inW = w & ADDRESS_BITS;
    int count = SHIFTS ? ALL.get(JAVA_INT_UNALIGNED, inY) : 0;
    int end = lanes * LANE_BYTES;
    int at = 0;
    do {
      at &= Species.OFFSET_BITS;
      Vector<Number> value = LANES.fromMemorySegment(ALL, inX + (at & xMask), ORDER);
      Vector<Number> ofY = LANES.fromMemorySegment(ALL, inY + (at & yMask), ORDER);
      Vector<Number> ofZ = LANES.fromMemorySegment(ALL, inZ + (at & zMask), ORDER);
      Vector<Number> ofW = LANES.fromMemorySegment(ALL, inW + (at & wMask), ORDER);
      if (FIRST instanceof Unary op) {
        value = value.lanewise(op);
      } else if (FIRST instanceof Binary op) {
        value = SHIFTS ? value.lanewise(op, count) : value.lanewise(op, ofY);
      } else if (FIRST instanceof Ternary op) {
        value = value.lanewise(op, ofY, ofZ);
      } else if (FIRST instanceof Comparison op) {
        value = value.blend(ofY, value.compare(op, ofY));
      }
      if (SECOND instanceof Binary op) {
        value = SECOND_REVERSED ? ofZ.lanewise(op, value) : value.lanewise(op, ofZ);
      } else if (SECOND instanceof Comparison op) {
        value = value.blend(ofZ, value.compare(op, ofZ));
      }
      if (THIRD instanceof Binary op) {
        value = THIRD_REVERSED ? ofW.lanewise(op, value) : value.lanewise(op, ofW);
      } else if (THIRD instanceof Comparison op) {
        value = value.blend(ofW, value.compare(op, ofW));
      }
      value.intoMemorySegment(ALL, to + at, ORDER);
      at += Species.BYTES;
    } while (at < end);
  }
}
