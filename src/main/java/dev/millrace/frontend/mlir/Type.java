package dev.millrace.frontend.mlir;

import dev.millrace.tensor.ElementType;
import java.util.List;
import java.util.stream.Collectors;

/** An MLIR type. {@code toString} gives HLO's spelling, with {@code ?} for an unknown size. */
public sealed interface Type {
  /** An element type. {@code i1} is {@code pred}; {@code index} is {@code s64}. */
  record Scalar(ElementType type) implements Type {
    @Override
    public String toString() {
      return type.toString();
    }
  }

  /**
   * A ranked tensor.
   *
   * @param dimensions each a size, or {@link #DYNAMIC}
   * @param bounds empty, or for each dimension its bound or {@link #DYNAMIC}
   */
  record Tensor(ElementType element, List<Long> dimensions, List<Long> bounds) implements Type {
    /** The size written {@code ?}. The value is MLIR's own. */
    public static final long DYNAMIC = Long.MIN_VALUE;

    public static final int MAX_RANK = 64;

    public Tensor {
      dimensions = List.copyOf(dimensions);
      bounds = List.copyOf(bounds);
    }

    public Tensor(ElementType element, List<Long> dimensions) {
      this(element, dimensions, List.of());
    }

    public boolean isStatic() {
      return !dimensions.contains(DYNAMIC);
    }

    @Override
    public String toString() {
      return dimensions.stream()
          .map(size -> size == DYNAMIC ? "?" : size.toString())
          .collect(Collectors.joining(",", element + "[", "]"));
    }
  }

  /** A tuple. */
  record Tuple(List<Type> elements) implements Type {
    public Tuple {
      elements = List.copyOf(elements);
    }

    @Override
    public String toString() {
      return elements.stream().map(Type::toString).collect(Collectors.joining(", ", "(", ")"));
    }
  }

  /** {@code !stablehlo.token}. */
  record Token() implements Type {
    @Override
    public String toString() {
      return "token[]";
    }
  }

  /** {@code !stablehlo.future}: the values of an operation that has only been started. */
  record Future(List<Type> elements) implements Type {
    public Future {
      elements = List.copyOf(elements);
    }
  }

  /** The type of a function. */
  record Signature(List<Type> inputs, List<Type> results) implements Type {
    public Signature {
      inputs = List.copyOf(inputs);
      results = List.copyOf(results);
    }
  }

  /**
   * A type that no value may have here. It is refused by name where a value has it.
   *
   * @param name such as {@code !quant.uniform}, {@code tf32} or {@code tensor<*xf32>}
   */
  record Other(String name) implements Type {
    @Override
    public String toString() {
      return name;
    }
  }
}
