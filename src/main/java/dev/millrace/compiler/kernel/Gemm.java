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
 * @param b for a packed B, the strides within a panel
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
    Precision precision)
    implements ProductOperation {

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
        inputType, right, outputType, List.copyOf(newBatches), rows, n, k, a, b, c, precision);
  }
}
