package dev.millrace.compiler.kernel;

import dev.millrace.hlo.Precision;
import dev.millrace.tensor.ElementType;
import java.util.List;

/**
 * {@code C[m,n] = A[m,k] B[k,n]} for each point of the batch, on operands A, B, C. Strides count
 * elements. Each matrix has a stride of 1 one way and at least that side's length the other way;
 * C's columns are adjacent, and so are those of a B that is narrower than A. Inputs narrower than
 * f32 are summed in f32.
 *
 * <p>Inputs of {@code s32} and {@code u32}, one of each, are words of four bytes of that sign. The
 * product of two words is the sum of the products of their bytes.
 *
 * @param b for a packed B, the strides within a panel
 * @param layerStride if not 0, B is in a stack of such, and operand {@link #LAYER} holds its number
 * @param symmetric whether B is known to be the transpose of A
 */
public record Gemm(
    ElementType inputType,
    RightFactor right,
    ElementType outputType,
    List<Batch> batches,
    long m,
    long n,
    long k,
    Strides a,
    Strides b,
    Strides c,
    Precision precision,
    long layerStride,
    boolean symmetric)
    implements ProductOperation {

  public static final int LAYER = 3;

  /** The distances to the next row and to the next column. */
  public record Strides(long row, long column) {}

  /** One batch dimension. An input that it repeats has stride 0. */
  public record Batch(long size, long aStride, long bStride, long cStride) {}

  public long batchCount() {
    return batches.stream().map(Batch::size).reduce(1L, Math::multiplyExact);
  }

  @Override
  public long columns() {
    return n;
  }

  @Override
  public double multiplications() {
    return (double) batchCount() * (double) m * (double) n * (double) k;
  }

  /** The same product of other batches and another number of rows. */
  public Gemm over(List<Batch> newBatches, long rows) {
    return new Gemm(
        inputType,
        right,
        outputType,
        List.copyOf(newBatches),
        rows,
        n,
        k,
        a,
        b,
        c,
        precision,
        layerStride,
        symmetric && rows == m);
  }
}
