package dev.millrace.compiler.lower;

import dev.millrace.compiler.plan.Target;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.WhileLoop;
import dev.millrace.tensor.ElementType;
import java.util.List;
import java.util.Optional;

/** How a dot or a convolution becomes a kernel of its own, which reads memory. */
sealed interface ProductLowering permits DotLowering, ConvolutionLowering {
  /** One thread reads this much from its cache before another could be woken. */
  long MAX_STEP_BYTES = 128 << 10;

  /**
   * A value that the product needs.
   *
   * @param inPlace whether it is read where it lies; otherwise a loop copies it
   */
  record Need(Instruction value, boolean inPlace) {}

  /** Absent for other instructions, and for products that are better off as loops. */
  static Optional<ProductLowering> of(Instruction product, Panels panels) {
    if (product.opcode() != Opcode.DOT && product.opcode() != Opcode.CONVOLUTION) {
      return Optional.empty();
    }
    double work = (double) product.arrayShape().elementCount() * (double) Folds.length(product);
    if (work == 0
        || work < (double) panels.target().leastGemmWork()
        || isSmallStep(product, work, panels.target())) {
      return Optional.empty();
    }
    Optional<ElementType> input = ProductTypes.input(product, panels.target());
    return product.opcode() == Opcode.DOT
        ? DotLowering.of(product, input, panels)
        : input.flatMap(type -> ConvolutionLowering.of(product, type, panels));
  }

  /**
   * Whether this is a vector times a small matrix that a loop carries, as in a recurrent network.
   * As a loop of machine code, it lets all the steps run in one function.
   */
  private static boolean isSmallStep(Instruction product, double work, Target target) {
    return product.opcode() == Opcode.DOT
        && target.joinsSteps()
        && product.operands().stream()
            .filter(operand -> WhileLoop.variableReadBy(operand) >= 0)
            .map(Instruction::arrayShape)
            .anyMatch(
                matrix ->
                    (double) matrix.elementCount() == work
                        && matrix.type().isFloat()
                        && matrix.type().bits() >= Float.SIZE
                        && matrix.byteSize() <= MAX_STEP_BYTES);
  }

  List<Need> needs();

  /** The product, or its only user if that is a transpose whose layout it writes at once. */
  Instruction defined();

  void lower(Scope scope);
}
