package dev.millrace.compiler.kernel;

/** The result of the node at position {@code id} of a {@link Body}. */
public record NodeValue(int id, ValueType type) {
  @Override
  public String toString() {
    return "v" + id;
  }
}
