package dev.millrace.tensor;

import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** The arithmetic of a {@link SymbolicSize}. */
sealed interface SizeTerm {
  /** {@code constant + factor * unknown}. */
  record Linear(long constant, long factor) {}

  enum Operator {
    ADD,
    MULTIPLY,
    POWER,
    FLOORDIV,
    MOD,
    MAX,
    MIN
  }

  /** Absent if it is not linear in {@code unknown}, or has another variable without a value. */
  Optional<Linear> linear(Map<String, Long> values, String unknown);

  void addVariables(Set<String> names);

  record Fixed(long value) implements SizeTerm {
    @Override
    public Optional<Linear> linear(Map<String, Long> values, String unknown) {
      return Optional.of(new Linear(value, 0));
    }

    @Override
    public void addVariables(Set<String> names) {}
  }

  record Variable(String name) implements SizeTerm {
    @Override
    public Optional<Linear> linear(Map<String, Long> values, String unknown) {
      return name.equals(unknown)
          ? Optional.of(new Linear(0, 1))
          : Optional.ofNullable(values.get(name)).map(value -> new Linear(value, 0));
    }

    @Override
    public void addVariables(Set<String> names) {
      names.add(name);
    }
  }

  record Binary(Operator operator, SizeTerm left, SizeTerm right) implements SizeTerm {
    @Override
    public Optional<Linear> linear(Map<String, Long> values, String unknown) {
      return left.linear(values, unknown)
          .flatMap(a -> right.linear(values, unknown).flatMap(b -> combine(a, b)));
    }

    @Override
    public void addVariables(Set<String> names) {
      left.addVariables(names);
      right.addVariables(names);
    }

    private Optional<Linear> combine(Linear a, Linear b) {
      long factor;
      if (operator == Operator.ADD || (a.factor() == 0 && b.factor() == 0)) {
        factor = Math.addExact(a.factor(), b.factor());
      } else if (operator == Operator.MULTIPLY && (a.factor() == 0 || b.factor() == 0)) {
        factor =
            Math.multiplyExact(a.factor(), b.constant())
                + Math.multiplyExact(b.factor(), a.constant());
      } else {
        return Optional.empty();
      }
      return Optional.of(new Linear(apply(a.constant(), b.constant()), factor));
    }

    private long apply(long a, long b) {
      return switch (operator) {
        case ADD -> Math.addExact(a, b);
        case MULTIPLY -> Math.multiplyExact(a, b);
        case POWER -> Math.powExact(a, Math.toIntExact(b));
        case FLOORDIV -> Math.floorDiv(a, b);
        case MOD -> Math.floorMod(a, b);
        case MAX -> Math.max(a, b);
        case MIN -> Math.min(a, b);
      };
    }
  }
}
