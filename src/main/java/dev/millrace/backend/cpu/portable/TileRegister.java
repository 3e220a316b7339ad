package dev.millrace.backend.cpu.portable;

import dev.millrace.compiler.kernel.ValueType;

/**
 * An array in a {@link TileFrame} with one value for each lane. Booleans are the integers 0 and 1.
 */
record TileRegister(ValueType type, int number) {}
