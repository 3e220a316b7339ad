package dev.millrace.backend.cpu.portable;

import dev.millrace.compiler.kernel.ValueType;

/**
 * Memory of a {@link TileFrame} with one value for each lane. Booleans are the integers 0 and 1.
 *
 * @param isUniform whether all lanes are alike, and it holds just a vector's worth of them
 * @param isArray whether it is one of the {@link LaneArrays}, and has no address
 */
record TileRegister(ValueType type, int number, boolean isUniform, boolean isArray) {
  int bytes() {
    return type.isWide() ? Long.BYTES : Integer.BYTES;
  }

  /** Turns the offset of a lane into the offset of its value. */
  int mask() {
    return isUniform ? 0 : -1;
  }
}
