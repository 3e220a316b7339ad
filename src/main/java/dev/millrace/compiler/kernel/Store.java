package dev.millrace.compiler.kernel;

/** Writes one element of an operand. The index is always inside the operand. */
public record Store(int operand, Storage storage, Index index, NodeValue value) {}
