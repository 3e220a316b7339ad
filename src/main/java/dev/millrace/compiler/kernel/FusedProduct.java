package dev.millrace.compiler.kernel;

/**
 * A product and the elementwise work on its result, such as a bias, an activation, a residual or a
 * conversion, which is done while the sums are in registers or in cache.
 *
 * @param epilogue a map over the result as {@code [rows, columns]}, on the product's operands and
 *     further ones. Every index is affine, and each operand has one. It may store over the sums.
 */
public record FusedProduct(ProductOperation product, Loop epilogue) implements Operation {
  /** Whether all that the epilogue does is to replace each sum. */
  public boolean isInPlace() {
    return epilogue.stores().stream().allMatch(store -> store.operand() == ProductOperation.SUMS);
  }
}
