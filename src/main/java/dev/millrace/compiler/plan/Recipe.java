package dev.millrace.compiler.plan;

import dev.millrace.compiler.kernel.Operation;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import java.util.List;

/**
 * How to make an array that is the same in every run. Equal recipes give equal arrays from one set
 * of weights, so the plans for different batch sizes share them.
 */
public sealed interface Recipe {
  ArrayShape shape();

  /** Whether it depends on weights, and not on a program's constants alone. */
  default boolean readsWeights() {
    return switch (this) {
      case Weight _ -> true;
      case Embedded _ -> false;
      case Computed computed ->
          computed.operands().stream()
              .anyMatch(it -> it instanceof Read read && read.recipe().readsWeights());
    };
  }

  /** One array of a weight, as it was given. */
  record Weight(int number, int leaf, ArrayShape shape) implements Recipe {}

  /** A constant of the program. */
  record Embedded(ArrayLiteral value) implements Recipe {
    @Override
    public ArrayShape shape() {
      return value.shape().withoutLayout();
    }
  }

  /** What a kernel leaves in its operand number {@code result}. */
  record Computed(Operation operation, List<Ingredient> operands, int result) implements Recipe {
    @Override
    public ArrayShape shape() {
      return operands.get(result).shape();
    }
  }

  /** An operand of a kernel. */
  sealed interface Ingredient {
    ArrayShape shape();
  }

  /** An operand that is read, from a byte on. */
  record Read(Recipe recipe, long offset) implements Ingredient {
    @Override
    public ArrayShape shape() {
      return recipe.shape();
    }
  }

  record Written(ArrayShape shape) implements Ingredient {}
}
