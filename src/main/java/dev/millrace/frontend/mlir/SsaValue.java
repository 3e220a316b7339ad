package dev.millrace.frontend.mlir;

/** An operation's result or a region's argument. Equality is identity. */
public final class SsaValue {
  private final Type type;
  private final SourceLocation location;

  /** A result. Its location is that of its operation. */
  public SsaValue(Type type) {
    this(type, SourceLocation.UNKNOWN);
  }

  /** An argument, which JAX names by its location. */
  public SsaValue(Type type, SourceLocation location) {
    this.type = type;
    this.location = location;
  }

  public Type type() {
    return type;
  }

  public SourceLocation location() {
    return location;
  }
}
