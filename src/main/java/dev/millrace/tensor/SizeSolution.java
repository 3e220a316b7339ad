package dev.millrace.tensor;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;

/**
 * The values of a signature's variables. As in JAX, each follows from a size that is linear in it,
 * once the others in that size are known. Whether they fit every size is the program's to check.
 */
final class SizeSolution {
  private record Equation(SymbolicSize symbol, long size) {}

  private final Map<String, Long> values;

  /** {@code arguments} are by position, and each fits its parameter. */
  SizeSolution(List<Shape> parameters, Map<Integer, Shape> arguments, Map<String, Long> stated) {
    List<Equation> equations = new ArrayList<>();
    for (int i = 0; i < parameters.size(); i++) {
      Shape argument = arguments.get(i);
      if (argument != null && parameters.get(i).isSymbolic()) {
        addEquations(parameters.get(i).leaves(), argument.leaves(), equations);
      }
    }
    values = new HashMap<>(stated);
    for (int known = -1; known < values.size(); ) {
      known = values.size();
      for (Equation equation : equations) {
        equation
            .symbol()
            .solve(equation.size(), values)
            .ifPresent(solved -> values.put(solved.getKey(), solved.getValue()));
      }
    }
    for (Equation equation : equations) {
      if (stated.keySet().containsAll(equation.symbol().variables())
          && !equation.symbol().evaluate(stated).equals(OptionalLong.of(equation.size()))) {
        throw new MillraceException(
            Fault.INVALID_ARGUMENT,
            "dimensions says %s, but an argument has %d for %s"
                .formatted(stated, equation.size(), equation.symbol()));
      }
    }
  }

  /** The shape with a number for each symbolic size. */
  Shape settle(Shape shape) {
    return switch (shape) {
      case ArrayShape array when array.isSymbolic() -> settle(array);
      case TupleShape(List<Shape> elements) ->
          new TupleShape(elements.stream().map(this::settle).toList());
      default -> shape;
    };
  }

  private ArrayShape settle(ArrayShape array) {
    List<Long> sizes = new ArrayList<>(array.dimensions());
    array
        .symbolicSizes()
        .forEach(
            (d, symbol) ->
                sizes.set(d, symbol.evaluate(values).orElseThrow(() -> unsettled(array, symbol))));
    return ArrayShape.of(array.type(), sizes);
  }

  private MillraceException unsettled(ArrayShape array, SymbolicSize symbol) {
    String name =
        symbol.variables().stream().filter(it -> !values.containsKey(it)).findFirst().orElseThrow();
    return new MillraceException(
        Fault.INVALID_ARGUMENT,
        "no argument gives the size %s of %s: set dimensions, such as {\"%s\":4}"
            .formatted(name, array, name));
  }

  private static void addEquations(
      List<ArrayShape> parameters, List<ArrayShape> arguments, List<Equation> equations) {
    for (int leaf = 0; leaf < parameters.size(); leaf++) {
      for (int d = 0; d < parameters.get(leaf).rank(); d++) {
        SymbolicSize symbol = parameters.get(leaf).symbolicSizes().get(d);
        if (symbol != null && !symbol.equals(SymbolicSize.UNNAMED)) {
          equations.add(new Equation(symbol, arguments.get(leaf).dimension(d)));
        }
      }
    }
  }
}
