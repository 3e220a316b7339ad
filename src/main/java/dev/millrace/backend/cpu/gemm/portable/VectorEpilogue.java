package dev.millrace.backend.cpu.gemm.portable;

import static dev.millrace.backend.cpu.vector.Species.FLOATS;
import static dev.millrace.backend.cpu.vector.Species.ORDER;
import static dev.millrace.device.host.RawMemory.ADDRESS_BITS;
import static dev.millrace.device.host.RawMemory.ALL;
import static jdk.incubator.vector.FloatVector.fromMemorySegment;

import dev.millrace.backend.cpu.vector.KernelTemplate;
import dev.millrace.backend.cpu.vector.LaneKernel;
import dev.millrace.backend.cpu.vector.Species;
import java.lang.invoke.MethodHandles;
import java.util.List;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.VectorOperators.Binary;
import jdk.incubator.vector.VectorOperators.Comparison;
import jdk.incubator.vector.VectorOperators.Operator;
import org.jspecify.annotations.Nullable;

/**
 * A chain of operations on each sum, with all operands but a matrix in registers. It is a {@link
 * KernelTemplate}, and written out as {@link VectorTile} is.
 */
final class VectorEpilogue implements EpilogueKernel {
  static final int MAX_STEPS = 7;

  /**
   * The constants of a copy.
   *
   * @param steps a comparison is a bound, whose operand replaces the sum where it holds
   * @param matrix the step whose operand is as large as C, or -1
   */
  record Form(List<Operator> steps, int matrix) {
    @Nullable Operator step(int number) {
      return number < steps.size() ? steps.get(number) : null;
    }
  }

  private static final Form FORM = KernelTemplate.constants(MethodHandles.lookup(), Form.class);
  private static final int STEPS = FORM.steps().size();
  private static final int MATRIX = FORM.matrix();
  private static final @Nullable Operator STEP_0 = FORM.step(0);
  private static final @Nullable Operator STEP_1 = FORM.step(1);
  private static final @Nullable Operator STEP_2 = FORM.step(2);
  private static final @Nullable Operator STEP_3 = FORM.step(3);
  private static final @Nullable Operator STEP_4 = FORM.step(4);
  private static final @Nullable Operator STEP_5 = FORM.step(5);
  private static final @Nullable Operator STEP_6 = FORM.step(6);
  private static final FloatVector NONE = FloatVector.zero(FLOATS);

  @Override
  public void apply(long[] operands, int uniform, long c, long cRow, int rows, int rowBytes) {
    long toMatrix = MATRIX < 0 ? 0 : operands[MATRIX];
    int at = 0;
    do {
      long at0 = operands[0] + (at & LaneKernel.mask(uniform, 0));
      long at1 = operands[1] + (at & LaneKernel.mask(uniform, 1));
      long at2 = operands[2] + (at & LaneKernel.mask(uniform, 2));
      long at3 = operands[3] + (at & LaneKernel.mask(uniform, 3));
      long at4 = operands[4] + (at & LaneKernel.mask(uniform, 4));
      long at5 = operands[5] + (at & LaneKernel.mask(uniform, 5));
      long at6 = operands[6] + (at & LaneKernel.mask(uniform, 6));
      var of0 = STEPS > 0 && MATRIX != 0 ? fromMemorySegment(FLOATS, ALL, at0, ORDER) : NONE;
      var of1 = STEPS > 1 && MATRIX != 1 ? fromMemorySegment(FLOATS, ALL, at1, ORDER) : NONE;
      var of2 = STEPS > 2 && MATRIX != 2 ? fromMemorySegment(FLOATS, ALL, at2, ORDER) : NONE;
      var of3 = STEPS > 3 && MATRIX != 3 ? fromMemorySegment(FLOATS, ALL, at3, ORDER) : NONE;
      var of4 = STEPS > 4 && MATRIX != 4 ? fromMemorySegment(FLOATS, ALL, at4, ORDER) : NONE;
      var of5 = STEPS > 5 && MATRIX != 5 ? fromMemorySegment(FLOATS, ALL, at5, ORDER) : NONE;
      var of6 = STEPS > 6 && MATRIX != 6 ? fromMemorySegment(FLOATS, ALL, at6, ORDER) : NONE;
      long sums = c + at;
      long end = sums + rows * cRow;
      while (true) {
        sums &= ADDRESS_BITS;
        var x = fromMemorySegment(FLOATS, ALL, sums, ORDER);
        var matrix = MATRIX < 0 ? NONE : fromMemorySegment(FLOATS, ALL, sums + toMatrix, ORDER);
        x = STEP_0 instanceof Binary op ? x.lanewise(op, MATRIX == 0 ? matrix : of0) : x;
        x = STEP_0 instanceof Comparison op ? x.blend(of0, x.compare(op, of0)) : x;
        x = STEP_1 instanceof Binary op ? x.lanewise(op, MATRIX == 1 ? matrix : of1) : x;
        x = STEP_1 instanceof Comparison op ? x.blend(of1, x.compare(op, of1)) : x;
        x = STEP_2 instanceof Binary op ? x.lanewise(op, MATRIX == 2 ? matrix : of2) : x;
        x = STEP_2 instanceof Comparison op ? x.blend(of2, x.compare(op, of2)) : x;
        x = STEP_3 instanceof Binary op ? x.lanewise(op, MATRIX == 3 ? matrix : of3) : x;
        x = STEP_3 instanceof Comparison op ? x.blend(of3, x.compare(op, of3)) : x;
        x = STEP_4 instanceof Binary op ? x.lanewise(op, MATRIX == 4 ? matrix : of4) : x;
        x = STEP_4 instanceof Comparison op ? x.blend(of4, x.compare(op, of4)) : x;
        x = STEP_5 instanceof Binary op ? x.lanewise(op, MATRIX == 5 ? matrix : of5) : x;
        x = STEP_5 instanceof Comparison op ? x.blend(of5, x.compare(op, of5)) : x;
        x = STEP_6 instanceof Binary op ? x.lanewise(op, MATRIX == 6 ? matrix : of6) : x;
        x = STEP_6 instanceof Comparison op ? x.blend(of6, x.compare(op, of6)) : x;
        x.intoMemorySegment(ALL, sums, ORDER);
        sums += cRow;
        if (sums == end) {
          break;
        }
      }
      at += Species.BYTES;
    } while (at < rowBytes);
  }
}
