package dev.millrace.compiler.plan;

import dev.millrace.tensor.ArrayLiteral;

/** A block of device memory that a plan needs. Leaves count as {@code Shape.leaves} lists them. */
public sealed interface Allocation {
  long bytes();

  /** One array of an argument. It is never written. */
  record Argument(int parameter, int leaf, long bytes) implements Allocation {}

  /** An array that is loaded once for each device and never written. */
  record Constant(ArrayLiteral value) implements Allocation {
    @Override
    public long bytes() {
      return value.shape().byteSize();
    }
  }

  /** An array that is made once for each device and set of weights, and never written. */
  record Prepared(Recipe recipe) implements Allocation {
    @Override
    public long bytes() {
      return recipe.shape().byteSize();
    }
  }

  /** One array of the result. Every byte is written, and it may serve as scratch before that. */
  record Result(int leaf, long bytes) implements Allocation {}

  /** All temporaries. Nothing in it is read before the same run has written it. */
  record Arena(long bytes) implements Allocation {}
}
