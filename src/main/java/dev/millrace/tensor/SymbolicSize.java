package dev.millrace.tensor;

import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.SequencedSet;
import org.jspecify.annotations.Nullable;

/** A size that a run settles, as JAX spells it: {@code b}, {@code 2*b + 1}, {@code mod(n, 4)}. */
public final class SymbolicSize {
  /** The size that MLIR writes {@code ?}. Each is independent of every other. */
  public static final SymbolicSize UNNAMED = new SymbolicSize("?", new SizeTerm.Variable("?"));

  private final String text;
  private final SizeTerm term;

  private SymbolicSize(String text, SizeTerm term) {
    this.text = text;
    this.term = term;
  }

  public static SymbolicSize parse(String text) {
    return new SymbolicSize(text.strip(), SizeTermParser.parse(text));
  }

  public SequencedSet<String> variables() {
    SequencedSet<String> names = new LinkedHashSet<>();
    term.addVariables(names);
    return names;
  }

  /** Absent while one of its variables has no value. */
  public OptionalLong evaluate(Map<String, Long> values) {
    return linear(values, "").stream().mapToLong(SizeTerm.Linear::constant).findFirst();
  }

  /**
   * The one variable without a value, with the value that comes nearest to making this {@code
   * size}. Absent if there is no such variable, or this is not linear in it.
   */
  Optional<Map.Entry<String, Long>> solve(long size, Map<String, Long> values) {
    return variables().stream()
        .filter(name -> !values.containsKey(name))
        .findFirst()
        .flatMap(
            name ->
                linear(values, name)
                    .filter(line -> line.factor() != 0)
                    .map(line -> Math.floorDiv(size - line.constant(), line.factor()))
                    .map(value -> Map.entry(name, value)));
  }

  private Optional<SizeTerm.Linear> linear(Map<String, Long> values, String unknown) {
    try {
      return term.linear(values, unknown);
    } catch (ArithmeticException e) {
      throw new MillraceException(
          Fault.INVALID_ARGUMENT, "the size " + text + " has no value at " + values, e);
    }
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof SymbolicSize that && text.equals(that.text);
  }

  @Override
  public int hashCode() {
    return text.hashCode();
  }

  @Override
  public String toString() {
    return text;
  }
}
