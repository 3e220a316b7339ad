package dev.millrace.backend.cuda.codegen;

import dev.millrace.compiler.kernel.Gemm;
import dev.millrace.compiler.plan.Slot;
import java.util.List;

/** What the host does to run a region. A slot may lie in the {@link #WORKSPACE}. */
public sealed interface Command {
  /** The allocation number of the program's own scratch memory. */
  int WORKSPACE = -1;

  /** That of an {@code int} which is not 0 once the run is cancelled. */
  int CANCEL_FLAG = -2;

  /** One call that puts work on a stream. */
  sealed interface Call extends Command {
    List<Slot> slots();

    /** Roughly how many scalar operations it takes. */
    double work();
  }

  /** Launches a generated function, whose parameters are the addresses of the slots. */
  record Launch(String function, long blocks, int threads, List<Slot> slots, double work)
      implements Call {}

  /**
   * Calls cuBLAS on a product with at most one batch dimension.
   *
   * @param indirect whether a, b and c hold the address of each matrix in place of the matrices
   */
  record Product(Gemm gemm, Slot a, Slot b, Slot c, Slot scratch, boolean indirect)
      implements Call {
    @Override
    public List<Slot> slots() {
      return List.of(a, b, c, scratch);
    }

    @Override
    public double work() {
      return (double) gemm.batchCount() * gemm.m() * gemm.n() * gemm.k();
    }
  }

  /** A fixed sequence of calls, which can be replayed as a CUDA graph. */
  record Sequence(List<Call> calls) implements Command {}

  /** A loop whose trip count is known. */
  record Repeat(long count, List<Command> body) implements Command {}

  /** A loop on a byte that the host reads after each run of the condition. */
  record While(List<Command> condition, Slot predicate, List<Command> body) implements Command {}

  /** Runs the branch that an {@code s32} selects, or the last if it is out of range. */
  record Conditional(Slot selector, List<List<Command>> branches) implements Command {}
}
