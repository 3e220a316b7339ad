package dev.millrace.hlo.text;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import java.util.Optional;
import java.util.function.Function;

/**
 * What the parser accepts.
 *
 * @param instructions the most instructions in a module
 * @param tupleDepth the deepest nesting of tuple shapes
 * @param callDepth the longest chain of computations that call each other
 * @param elidedConstants gives a value to each constant printed as <code>{...}</code>, in the order
 *     of the text, and must itself bound the memory it takes; without it they are refused
 */
public record ParseOptions(
    Limit instructions,
    Limit tupleDepth,
    Limit callDepth,
    Optional<Function<ArrayShape, ArrayLiteral>> elidedConstants) {
  public static final ParseOptions DEFAULTS =
      new ParseOptions(
          new Limit(2_000_000, ""), new Limit(64, ""), new Limit(200, ""), Optional.empty());

  /** A maximum, and the property that an error tells the user to raise, if there is one. */
  public record Limit(int maximum, String property) {
    public String exceededBy(String what) {
      return what
          + " exceeds the limit of "
          + maximum
          + (property.isEmpty() ? "" : "; raise " + property);
    }
  }

  public ParseOptions withElidedConstants(Function<ArrayShape, ArrayLiteral> fill) {
    return new ParseOptions(instructions, tupleDepth, callDepth, Optional.of(fill));
  }
}
