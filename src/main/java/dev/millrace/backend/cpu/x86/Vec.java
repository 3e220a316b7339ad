package dev.millrace.backend.cpu.x86;

/** The low 16, 32 or 64 bytes of a vector register. */
public record Vec(int number, int bytes) implements Operand.Register {
  public Vec {
    if (number < 0 || number > 31 || (bytes != 16 && bytes != 32 && bytes != 64)) {
      throw new IllegalArgumentException(
          "no vector register " + number + " of " + bytes + " bytes");
    }
  }

  /** The same register at another width. */
  public Vec as(int otherBytes) {
    return new Vec(number, otherBytes);
  }

  /** As a destination whose other lanes become zero. */
  public Operand zeroing(Mask mask) {
    return new Masked(this, mask, true);
  }

  @Override
  public String toString() {
    return (bytes == 16 ? "xmm" : bytes == 32 ? "ymm" : "zmm") + number;
  }
}
