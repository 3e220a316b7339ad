package dev.millrace.backend.cpu.machine;

/** A virtual register. */
public record Reg(int id, RegisterType type) implements VirtualOperand {
  /** The same vector at another width. What lies above the width that was written is undefined. */
  public Reg as(RegisterType other) {
    return other == type ? this : new Reg(id, other);
  }
}
