package dev.millrace.compiler.lower;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;

/** How an instruction is lowered. */
enum Strategy {
  /** Any element can be computed alone, so it may become part of its users' kernels. */
  FUSIBLE,
  /** Has kernels of its own, which its operands may become part of. */
  KERNEL,
  /** A {@code Gemm} or a {@code Convolution}, which reads memory. */
  PRODUCT,
  /** The same bytes under another type. */
  ALIAS,
  /** Tuples, control flow, feeds and collectives. */
  STRUCTURE,
  /** Has no kernel, and runs on the host. */
  HOST;

  /** Reductions of up to this many elements are written out, so that they fuse like a sum. */
  private static final int MAX_UNROLLED_ELEMENTS = 4;

  private static final int MAX_UNROLLED_WINDOW = 9;

  /** A fused concatenation may compute all operands for each element, so only short ones fuse. */
  private static final int MAX_SELECTED_OPERANDS = 4;

  /** For a dot or a convolution, the strategy that it has if it is no {@link #PRODUCT}. */
  static Strategy of(Instruction instruction) {
    Opcode opcode = instruction.opcode();
    if (opcode.group() == Opcode.Group.COLLECTIVE) {
      return STRUCTURE;
    }
    return switch (opcode) {
      case PARAMETER, TUPLE, GET_TUPLE_ELEMENT, WHILE, CONDITIONAL, AFTER_ALL, INFEED, OUTFEED ->
          STRUCTURE;
      case CONSTANT -> instruction.shape() instanceof ArrayShape ? FUSIBLE : HOST;
      case BROADCAST, DYNAMIC_SLICE, GATHER, IOTA, PAD, RESHAPE, REVERSE, SLICE, TRANSPOSE ->
          FUSIBLE;
      case BITCAST_CONVERT ->
          ofBitcast(instruction.operand(0).arrayShape().type(), instruction.arrayShape().type());
      case CONCATENATE -> instruction.operands().size() <= MAX_SELECTED_OPERANDS ? FUSIBLE : KERNEL;

      case DYNAMIC_UPDATE_SLICE, FFT -> KERNEL;
      case REDUCE -> ofFold(instruction, MAX_UNROLLED_ELEMENTS);
      case REDUCE_WINDOW -> ofFold(instruction, MAX_UNROLLED_WINDOW);
      case DOT, CONVOLUTION -> ofFold(instruction, MAX_UNROLLED_ELEMENTS);
      case SCATTER ->
          InlinedFunction.accepts(instruction.attributes(Attributes.Scatter.class).combiner())
              ? KERNEL
              : HOST;
      case SORT -> Sorts.hasKey(instruction) ? KERNEL : HOST;
      default -> opcode.isElementwise() ? FUSIBLE : HOST;
    };
  }

  private static Strategy ofBitcast(ElementType from, ElementType to) {
    if (from.bits() == to.bits() && !from.isComplex() && !to.isComplex()) {
      return FUSIBLE;
    }
    return Math.min(from.bits(), to.bits()) >= Byte.SIZE ? ALIAS : HOST;
  }

  private static Strategy ofFold(Instruction instruction, int mostUnrolled) {
    if (!instruction.attributes().computations().stream().allMatch(InlinedFunction::accepts)) {
      return HOST;
    }
    return instruction.shape() instanceof ArrayShape && Folds.length(instruction) <= mostUnrolled
        ? FUSIBLE
        : KERNEL;
  }
}
