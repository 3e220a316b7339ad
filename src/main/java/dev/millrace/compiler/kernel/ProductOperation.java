package dev.millrace.compiler.kernel;

import dev.millrace.tensor.ElementType;

/** Sums of products of operands 0 and 1, which go to operand {@link #SUMS}. */
public sealed interface ProductOperation extends Operation permits Gemm, Convolution {
  int SUMS = 2;

  /** The type of the left factor, which the right one is widened to. */
  ElementType inputType();

  ElementType outputType();

  RightFactor right();

  /** The length of a row of the result. */
  long columns();

  double multiplications();
}
