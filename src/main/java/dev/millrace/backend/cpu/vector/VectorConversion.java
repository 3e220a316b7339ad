package dev.millrace.backend.cpu.vector;

import static dev.millrace.backend.cpu.vector.Species.ORDER;
import static dev.millrace.device.host.RawMemory.ADDRESS_BITS;
import static dev.millrace.device.host.RawMemory.ALL;

import dev.millrace.compiler.kernel.ValueType;
import java.lang.invoke.MethodHandles;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorSpecies;

/** Converts x to another type. A {@link KernelTemplate}. */
final class VectorConversion implements LaneKernel {
  /** The constants of a copy. */
  record Form(ValueType from, ValueType to) {}

  private static final Form FORM = KernelTemplate.constants(MethodHandles.lookup(), Form.class);
  private static final VectorSpecies<Number> FROM = Species.beside(FORM.from(), FORM.to());
  private static final VectorSpecies<Number> TO = Species.beside(FORM.to(), FORM.from());
  private static final VectorOperators.Conversion<Number, Number> CAST =
      VectorOperators.Conversion.ofCast(FROM.elementType(), TO.elementType());
  private static final int COUNT = FROM.length();
  private static final int FROM_BYTES = FROM.elementSize() / Byte.SIZE;
  private static final int TO_BYTES = TO.elementSize() / Byte.SIZE;

  @Override
  public void run(long result, long x, long y, long z, long w, int uniform, int lanes) {
    int xMask = LaneKernel.mask(uniform, 0);
    long to = result & ADDRESS_BITS;
    long inX = x & ADDRESS_BITS;
    int lane = 0;
    do {
      lane &= Species.OFFSET_BITS;
      FROM.fromMemorySegment(ALL, inX + (long) (lane & xMask) * FROM_BYTES, ORDER)
          .convertShape(CAST, TO, 0)
          .intoMemorySegment(ALL, to + (long) lane * TO_BYTES, ORDER);
      lane += COUNT;
    } while (lane < lanes);
  }
}
