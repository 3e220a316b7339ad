package dev.millrace.status;

/**
 * The instruction that a kernel is known by: its product, or else its reduction, or else what it
 * stores. A part that is unknown is empty.
 *
 * @param line in the module's text, or 0; for a computation that several calls share, the call's
 * @param layer the scopes that it was traced in, such as {@code Block_0/Dense_1}; or else the name
 *     of a product's weight
 * @param source the user's line that was traced, such as {@code model.py:12}
 */
public record MainInstruction(
    String name, String opcode, String shape, int line, String layer, String source) {
  public static final MainInstruction UNKNOWN = new MainInstruction("", "", "", 0, "", "");
}
