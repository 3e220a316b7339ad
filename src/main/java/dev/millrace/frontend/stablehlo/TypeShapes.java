package dev.millrace.frontend.stablehlo;

import static dev.millrace.frontend.stablehlo.Checks.invalid;
import static dev.millrace.frontend.stablehlo.Checks.quote;
import static dev.millrace.frontend.stablehlo.Checks.require;
import static dev.millrace.frontend.stablehlo.Checks.unsupported;

import dev.millrace.frontend.mlir.Type;
import dev.millrace.hlo.Axes;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.SymbolicSize;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleShape;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Holds MLIR's types against HLO's shapes. */
final class TypeShapes {
  private static final long DYNAMIC = Type.Tensor.DYNAMIC;

  private TypeShapes() {}

  /** Refuses a type that no value may have. The other methods take only types that have passed. */
  static void check(Type type, Effort effort) {
    check(type, effort, 0);
  }

  private static void check(Type type, Effort effort, int depth) {
    effort.spend(1);
    effort.checkTupleDepth(depth);
    switch (type) {
      case Type.Tensor tensor -> {
        int rank = tensor.dimensions().size();
        if (rank > Type.Tensor.MAX_RANK) {
          throw new MillraceException(
              Fault.TOO_LARGE, "a tensor has at most " + Type.Tensor.MAX_RANK + " dimensions");
        }
        require(
            tensor.bounds().isEmpty() || tensor.bounds().size() == rank,
            "a tensor has a bound for each dimension, or for none");
      }
      case Type.Tuple tuple -> tuple.elements().forEach(it -> check(it, effort, depth + 1));
      case Type.Future future -> future.elements().forEach(it -> check(it, effort, depth + 1));
      case Type.Token _ -> {}
      case Type.Other(String name) when name.contains("quant") ->
          throw unsupported(
              "quantized types such as "
                  + quote(name)
                  + " are not supported; export integer arrays and their scales");
      case Type.Other(String name) -> throw unsupported("not supported: the type " + quote(name));
      case Type.Scalar _, Type.Signature _ ->
          throw invalid("a value must be a tensor, a tuple or a token");
    }
  }

  /** Whether each size is given, or at least bounded. */
  static boolean isSized(Type type) {
    return switch (type) {
      case Type.Tensor tensor -> !sizesOrBounds(tensor).contains(DYNAMIC);
      case Type.Tuple tuple -> tuple.elements().stream().allMatch(TypeShapes::isSized);
      default -> true;
    };
  }

  static Shape shapeOf(Type type) {
    if (!isSized(type)) {
      throw unsupported("the sizes of " + type + " do not follow from those of the arguments");
    }
    return switch (type) {
      case Type.Tensor tensor ->
          withBounds(ArrayShape.of(tensor.element(), sizesOrBounds(tensor)), tensor);
      case Type.Tuple tuple ->
          new TupleShape(tuple.elements().stream().map(TypeShapes::shapeOf).toList());
      case Type.Token _ -> TokenShape.INSTANCE;
      default -> throw invalid("only async_start gives a future");
    };
  }

  /** The same, where a dimension with neither a size nor a bound is symbolic. */
  static Shape symbolicShapeOf(Type type) {
    if (type instanceof Type.Tuple tuple) {
      return new TupleShape(tuple.elements().stream().map(TypeShapes::symbolicShapeOf).toList());
    }
    if (!(type instanceof Type.Tensor tensor)) {
      return shapeOf(type);
    }
    List<Long> sizes = sizesOrBounds(tensor);
    Map<Integer, SymbolicSize> symbols =
        Axes.range(sizes.size()).stream()
            .filter(d -> sizes.get(d) == DYNAMIC)
            .collect(Collectors.toMap(d -> d, _ -> SymbolicSize.UNNAMED));
    List<Long> least = sizes.stream().map(size -> size == DYNAMIC ? 1 : size).toList();
    return withBounds(ArrayShape.of(tensor.element(), least), tensor).withSymbolicSizes(symbols);
  }

  static boolean admits(Type type, Shape shape) {
    return switch (type) {
      case Type.Tensor tensor -> shape instanceof ArrayShape array && admits(tensor, array);
      case Type.Tuple tuple -> admits(tuple.elements(), shape);
      case Type.Future future -> admits(future.elements(), shape);
      default -> shape instanceof TokenShape;
    };
  }

  private static boolean admits(List<Type> types, Shape shape) {
    return shape instanceof TupleShape(List<Shape> shapes)
        && shapes.size() == types.size()
        && IntStream.range(0, types.size()).allMatch(i -> admits(types.get(i), shapes.get(i)));
  }

  private static boolean admits(Type.Tensor type, ArrayShape shape) {
    List<Long> sizes = type.dimensions();
    if (type.element() != shape.type() || sizes.size() != shape.rank()) {
      return false;
    }
    for (int d = 0; d < sizes.size(); d++) {
      if (sizes.get(d) != DYNAMIC && sizes.get(d) != shape.dimension(d)) {
        return false;
      }
    }
    return true;
  }

  /** A shape that the type admits, with the dimensions that stand at their bounds marked. */
  static ArrayShape withBounds(ArrayShape shape, Type.Tensor type) {
    if (type.bounds().isEmpty()) {
      return shape;
    }
    Set<Integer> marked =
        Axes.range(shape.rank()).stream()
            .filter(d -> type.dimensions().get(d) == DYNAMIC)
            .filter(d -> type.bounds().get(d) == shape.dimension(d))
            .collect(Collectors.toSet());
    return new ArrayShape(shape.type(), shape.dimensions(), shape.layout(), marked);
  }

  /** For each dimension its size, or else its bound, or else {@link Type.Tensor#DYNAMIC}. */
  static List<Long> sizesOrBounds(Type.Tensor type) {
    List<Long> sizes = type.dimensions();
    return type.bounds().isEmpty()
        ? sizes
        : Axes.range(sizes.size()).stream()
            .map(d -> sizes.get(d) == DYNAMIC ? type.bounds().get(d) : sizes.get(d))
            .toList();
  }
}
