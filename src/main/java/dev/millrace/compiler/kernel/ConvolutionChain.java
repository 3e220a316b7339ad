package dev.millrace.compiler.kernel;

import java.util.List;
import java.util.Optional;

/**
 * Convolutions on images, each of which takes the result of the one before. They run line by line,
 * so only the few lines under a window exist of what lies between them.
 */
public record ConvolutionChain(List<Link> links) implements Operation {
  /** Stands for an image between two links. */
  public static final int BETWEEN = -1;

  /**
   * One convolution, for which {@link Convolution#runsByLines} holds.
   *
   * @param epilogue as that of a {@link FusedProduct} that works in place
   * @param operands the chain's number for each of the link's operands
   */
  public record Link(Convolution convolution, Optional<Loop> epilogue, List<Integer> operands) {
    public Operation operation() {
      return epilogue.<Operation>map(it -> new FusedProduct(convolution, it)).orElse(convolution);
    }
  }
}
