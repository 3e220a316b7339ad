package dev.millrace.tensor;

import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * What a module takes and gives, without layouts.
 *
 * @param infeeds the different shapes that its infeeds take
 * @param outfeeds the different shapes that its outfeeds give
 */
public record Signature(
    List<String> parameterNames,
    List<Shape> parameters,
    Shape result,
    List<Shape> infeeds,
    List<Shape> outfeeds) {
  public boolean hasFeeds() {
    return !infeeds.isEmpty() || !outfeeds.isEmpty();
  }

  /** Refuses arguments that do not fit, with a message that starts with {@code prefix}. */
  public void checkArguments(List<Shape> arguments, String prefix) {
    if (arguments.size() != parameters.size()) {
      throw invalid(
          "%sthe module takes %d arguments, but %d came; its signature is %s"
              .formatted(prefix, parameters.size(), arguments.size(), this));
    }
    for (int i = 0; i < parameters.size(); i++) {
      Shape given = arguments.get(i);
      if (!parameters.get(i).admits(given)) {
        throw invalid(
            "%sargument %d (%s) must be %s, not %s"
                .formatted(prefix, i, parameterNames.get(i), parameters.get(i), given));
      }
    }
  }

  /** Refuses a shape that no infeed takes. */
  public void checkInfeed(Shape shape) {
    checkHasInfeed();
    if (!infeeds.contains(shape)) {
      String taken = infeeds.stream().map(Shape::toString).collect(Collectors.joining(" or "));
      throw invalid("the module's infeed takes " + taken + ", not " + shape);
    }
  }

  @Override
  public String toString() {
    return IntStream.range(0, parameters.size())
        .mapToObj(i -> parameterNames.get(i) + ": " + parameters.get(i))
        .collect(Collectors.joining(", ", "(", ") -> " + result));
  }

  public void checkHasInfeed() {
    if (infeeds.isEmpty()) {
      throw invalid("the module has no infeed");
    }
  }

  private static MillraceException invalid(String message) {
    return new MillraceException(Fault.INVALID_ARGUMENT, message);
  }
}
