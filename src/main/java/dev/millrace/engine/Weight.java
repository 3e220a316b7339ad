package dev.millrace.engine;

import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;

/**
 * A weight of a model's version. Memory holds what was prepared from it, such as a packed matrix,
 * and as an argument it stands for that. Its own value is read from where the version came from.
 */
public final class Weight implements Value {
  private final WeightSet set;
  private final int number;
  private final Shape shape;

  Weight(WeightSet set, int number, Shape shape) {
    this.set = set;
    this.number = number;
    this.shape = shape;
  }

  @Override
  public Shape shape() {
    return shape;
  }

  @Override
  public Literal literal() {
    try (Buffer loaded = set.load(number)) {
      return loaded.literal();
    }
  }

  WeightSet set() {
    return set;
  }

  int number() {
    return number;
  }
}
