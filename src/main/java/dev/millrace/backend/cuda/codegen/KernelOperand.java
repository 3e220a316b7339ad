package dev.millrace.backend.cuda.codegen;

/**
 * Memory as generated code reaches it.
 *
 * @param pointer an expression of type {@code char*}
 * @param alignment what its address is a multiple of, up to {@link #WIDEST_ACCESS}
 */
record KernelOperand(String pointer, int alignment) {
  static final int WIDEST_ACCESS = 16;

  /** The alignment at an offset from a fully aligned address. */
  static int alignmentAt(long offset) {
    return (int) Long.lowestOneBit(offset | WIDEST_ACCESS);
  }

  KernelOperand plus(long bytes) {
    return bytes == 0
        ? this
        : new KernelOperand(pointer + " + " + bytes, Math.min(alignment, alignmentAt(bytes)));
  }
}
