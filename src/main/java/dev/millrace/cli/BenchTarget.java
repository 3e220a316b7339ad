package dev.millrace.cli;

import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import java.util.SequencedMap;

/** One version of a model that {@code bench} calls. {@code toString} says which, and where. */
interface BenchTarget extends AutoCloseable {
  /** How many requests have succeeded, and how many runs they took. */
  record Totals(long requests, long executions) {}

  SequencedMap<String, Shape> inputs();

  /** A request that any number of threads may send, again and again. */
  Runnable call(SequencedMap<String, Literal> inputs);

  Totals totals();

  @Override
  void close();
}
