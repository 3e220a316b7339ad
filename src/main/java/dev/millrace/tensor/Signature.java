package dev.millrace.tensor;

import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * What a module takes and gives, without layouts.
 *
 * @param infeeds the different shapes that its infeeds take
 * @param outfeeds the different shapes that its outfeeds give
 * @param resultNames one for each array of the result
 */
public record Signature(
    List<String> parameterNames,
    List<Shape> parameters,
    Shape result,
    List<Shape> infeeds,
    List<Shape> outfeeds,
    List<String> resultNames) {
  /** With results that are named {@code output0}, {@code output1} and so on. */
  public Signature(
      List<String> parameterNames,
      List<Shape> parameters,
      Shape result,
      List<Shape> infeeds,
      List<Shape> outfeeds) {
    this(
        parameterNames,
        parameters,
        result,
        infeeds,
        outfeeds,
        IntStream.range(0, result.leaves().size()).mapToObj(Signature::unnamedResult).toList());
  }

  public static String unnamedResult(int position) {
    return "output" + position;
  }

  public Signature withResultNames(List<String> names) {
    return new Signature(parameterNames, parameters, result, infeeds, outfeeds, names);
  }

  /** Whether its arguments, or its infeed, have sizes that each run settles. */
  public boolean isSymbolic() {
    return parameters.stream().anyMatch(Shape::isSymbolic)
        || infeeds.stream().anyMatch(Shape::isSymbolic);
  }

  /** The variables of its symbolic sizes, in the order of their first use. */
  public List<String> variables() {
    return Stream.concat(parameters.stream(), infeeds.stream())
        .flatMap(shape -> shape.leaves().stream())
        .flatMap(leaf -> new TreeMap<>(leaf.symbolicSizes()).values().stream())
        .flatMap(symbol -> symbol.variables().stream())
        .distinct()
        .toList();
  }

  /**
   * The shapes of all the arguments of one run.
   *
   * @param given by position, those that are known
   * @param dimensions values for the variables that those do not settle
   */
  public List<Shape> argumentShapes(Map<Integer, Shape> given, Map<String, Long> dimensions) {
    checkDimensions(dimensions);
    if (!isSymbolic()) {
      return parameters;
    }
    given.forEach((position, shape) -> checkArgument(position, shape, ""));
    SizeSolution solution = new SizeSolution(parameters, given, dimensions);
    return IntStream.range(0, parameters.size())
        .mapToObj(
            i ->
                parameters.get(i).isSymbolic() && given.containsKey(i)
                    ? given.get(i)
                    : solution.settle(parameters.get(i)))
        .toList();
  }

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
      checkArgument(i, arguments.get(i), prefix);
    }
  }

  /** Refuses values for variables that it does not have. */
  public void checkDimensions(Map<String, Long> dimensions) {
    dimensions.forEach(this::checkDimension);
  }

  /** Refuses a shape that no infeed takes. */
  public static void checkInfeed(List<Shape> infeeds, Shape shape) {
    checkHasInfeed(infeeds);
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

  public static void checkHasInfeed(List<Shape> infeeds) {
    if (infeeds.isEmpty()) {
      throw invalid("the module has no infeed");
    }
  }

  private void checkArgument(int i, Shape given, String prefix) {
    if (!parameters.get(i).admits(given)) {
      throw invalid(
          "%sargument %d (%s) must be %s, not %s"
              .formatted(prefix, i, parameterNames.get(i), parameters.get(i), given));
    }
  }

  private void checkDimension(String name, long size) {
    List<String> variables = variables();
    if (!variables.contains(name)) {
      throw invalid(
          "dimensions names '%s', but the program has %s"
              .formatted(name, variables.isEmpty() ? "no symbolic size" : variables));
    }
    if (size < 0) {
      throw invalid("the size %s cannot be %d".formatted(name, size));
    }
  }

  private static MillraceException invalid(String message) {
    return new MillraceException(Fault.INVALID_ARGUMENT, message);
  }
}
