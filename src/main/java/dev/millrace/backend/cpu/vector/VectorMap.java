package dev.millrace.backend.cpu.vector;

import static dev.millrace.backend.cpu.task.RawMemory.ADDRESS_BITS;
import static dev.millrace.backend.cpu.task.RawMemory.ALL;
import static dev.millrace.backend.cpu.vector.Species.ORDER;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import dev.millrace.compiler.kernel.ValueType;
import java.lang.invoke.MethodHandles;
import jdk.incubator.vector.Vector;
import jdk.incubator.vector.VectorOperators.Binary;
import jdk.incubator.vector.VectorOperators.Comparison;
import jdk.incubator.vector.VectorOperators.Operator;
import jdk.incubator.vector.VectorOperators.Ternary;
import jdk.incubator.vector.VectorOperators.Unary;
import jdk.incubator.vector.VectorSpecies;
import org.jspecify.annotations.Nullable;

/**
 * {@code first(x, y, z)} or {@code second(first(x, y), z)}, all of one type. Two operations to a
 * pass halve the stores, which bound its speed. It is a template for {@link Specializations}.
 */
final class VectorMap implements LaneKernel {
  /**
   * The constants of a copy. A comparison is a bound: its right side replaces its left where it
   * holds.
   *
   * @param isReversed whether the second operation takes z as its left side
   */
  record Form(ValueType type, Operator first, @Nullable Operator second, boolean isReversed) {}

  private static final Form FORM = Specializations.constants(MethodHandles.lookup(), Form.class);
  private static final VectorSpecies<Number> LANES = Species.of(FORM.type());
  private static final int LANE_BYTES = LANES.elementSize() / Byte.SIZE;
  private static final Operator FIRST = FORM.first();
  private static final @Nullable Operator SECOND = FORM.second();
  private static final boolean REVERSED = FORM.isReversed();
  private static final boolean SHIFTS = LaneKernels.isShift(FIRST);

  @Override
  public void run(long result, long x, int xMask, long y, int yMask, long z, int zMask, int lanes) {
    long to = result & ADDRESS_BITS;
    long inX = x & ADDRESS_BITS;
    long inY = y & ADDRESS_BITS;
    long inZ = z & ADDRESS_BITS;
    int count = SHIFTS ? ALL.get(JAVA_INT_UNALIGNED, inY) : 0;
    int end = lanes * LANE_BYTES;
    int at = 0;
    do {
      at &= Species.OFFSET_BITS;
      Vector<Number> value = LANES.fromMemorySegment(ALL, inX + (at & xMask), ORDER);
      Vector<Number> other = LANES.fromMemorySegment(ALL, inY + (at & yMask), ORDER);
      Vector<Number> third = LANES.fromMemorySegment(ALL, inZ + (at & zMask), ORDER);
      if (FIRST instanceof Unary op) {
        value = value.lanewise(op);
      } else if (FIRST instanceof Binary op) {
        value = SHIFTS ? value.lanewise(op, count) : value.lanewise(op, other);
      } else if (FIRST instanceof Ternary op) {
        value = value.lanewise(op, other, third);
      } else if (FIRST instanceof Comparison op) {
        value = value.blend(other, value.compare(op, other));
      }
      if (SECOND instanceof Binary op) {
        value = REVERSED ? third.lanewise(op, value) : value.lanewise(op, third);
      } else if (SECOND instanceof Comparison op) {
        value = value.blend(third, value.compare(op, third));
      }
      value.intoMemorySegment(ALL, to + at, ORDER);
      at += Species.BYTES;
    } while (at < end);
  }
}
