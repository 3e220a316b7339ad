package dev.millrace.backend.cpu.x86;

import java.util.List;

/** The vector extensions that code may use. */
public enum Isa {
  /** With FMA and F16C. */
  AVX2(32, 16),
  /** F, BW, DQ and VL. */
  AVX512(64, 32);

  private final int vectorBytes;
  private final int vectorRegisters;

  Isa(int vectorBytes, int vectorRegisters) {
    this.vectorBytes = vectorBytes;
    this.vectorRegisters = vectorRegisters;
  }

  /**
   * What this process can run and may use, the widest last. It is empty on another processor or
   * calling convention, and where memory cannot be made executable.
   */
  public static List<Isa> available() {
    return Processor.AVAILABLE;
  }

  /** Whether code for this set may also use AVX-512 VNNI on this processor. */
  public boolean hasVnni() {
    return this == AVX512 && Processor.HAS_VNNI;
  }

  public int vectorBytes() {
    return vectorBytes;
  }

  public int vectorRegisters() {
    return vectorRegisters;
  }
}
