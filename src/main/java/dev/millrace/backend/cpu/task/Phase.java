package dev.millrace.backend.cpu.task;

/**
 * Units of work that may run in any order and on any threads. The result must not depend on how
 * they are grouped into ranges.
 *
 * @param nanos a rough estimate for all units on one core, which decides how many threads help
 * @param scratchBytes memory that each thread needs for itself during one call of the task
 */
public record Phase(long units, double nanos, long scratchBytes, Task task) {
  public Phase {
    if (units < 1) {
      throw new IllegalArgumentException("a phase needs a unit of work");
    }
  }

  /** The code of a phase. */
  @FunctionalInterface
  public interface Task {
    /** Does the units of a range that is not empty. */
    void run(Operands operands, long from, long to, Scratch scratch);
  }
}
