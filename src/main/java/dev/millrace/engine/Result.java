package dev.millrace.engine;

import dev.millrace.status.Profile;
import dev.millrace.tensor.Literal;
import java.util.List;
import java.util.Optional;

/**
 * What an execution gave.
 *
 * @param values the root value of each replica
 * @param executeMillis for each repeat, from launch until the slowest device had finished
 * @param differences for each replica, one for each array of its value; empty unless compared
 * @param findings what {@link Invocation#compare} and {@link Invocation#findNonFinite} found, and
 *     the Python callbacks that were reached
 */
public record Result(
    List<Value> values,
    List<Double> executeMillis,
    List<List<Difference>> differences,
    List<Finding> findings,
    Optional<Profile> profile) {
  /** The value of the first replica, on the host. */
  public Literal literal() {
    return values.getFirst().literal();
  }

  /** The value of each replica, on the host. */
  public List<Literal> literals() {
    return values.stream().map(Value::literal).toList();
  }
}
