package dev.millrace.runtime.collective;

import static java.util.Objects.requireNonNull;

import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Instruction;
import dev.millrace.runtime.waiting.Cancellation;
import dev.millrace.runtime.waiting.Deadline;
import dev.millrace.tensor.Fault;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/**
 * Which replicas of one execution wait for which, so that a wait that will never end fails and says
 * why. Whatever they wait on is guarded by this object's monitor.
 */
public final class Waits {
  private final Cancellation cancellation;
  private final Map<Integer, Wait> waiting = new HashMap<>();
  private final Set<Integer> ended = new HashSet<>();

  /**
   * @param missing the replicas that have yet to do their part
   */
  private record Wait(Instruction instruction, Supplier<List<Integer>> missing) {}

  public Waits(Cancellation cancellation) {
    this.cancellation = cancellation;
    cancellation.wakeOnStop(this);
  }

  /** Waits until {@code over}, which the {@code missing} replicas must bring about. */
  synchronized void await(
      int self, Instruction instruction, Supplier<List<Integer>> missing, BooleanSupplier over) {
    waiting.put(self, new Wait(instruction, missing));
    try {
      Deadline.NEVER.await(
          this,
          () -> over.getAsBoolean() || cancellation.isStopped() || obstacle(self).isPresent());
      cancellation.check();
      if (!over.getAsBoolean()) {
        throw new HloException(
            Fault.DEADLOCK,
            instruction,
            "it can never finish: it waits for " + obstacle(self).orElseThrow());
      }
    } finally {
      waiting.remove(self);
    }
  }

  /** Makes a change that may end a wait. */
  synchronized void update(Runnable change) {
    change.run();
    notifyAll();
  }

  /** Says that a replica will do nothing more for the others. */
  public void leave(int replica) {
    update(() -> ended.add(replica));
  }

  /** Whether so many replicas have left, or the execution has stopped, before the deadline. */
  public synchronized boolean awaitLeft(int count, Deadline deadline) {
    return deadline.await(this, () -> ended.size() == count || cancellation.isStopped());
  }

  public static String describe(Instruction instruction) {
    return instruction.opcode() + " '" + instruction.name() + "'";
  }

  private Optional<String> obstacle(int replica) {
    return obstacle(replica, new HashSet<>(), new HashSet<>());
  }

  /** A missing replica that has ended, or whose own wait cannot end first. */
  private Optional<String> obstacle(int replica, Set<Integer> path, Set<Integer> seen) {
    Wait wait = waiting.get(replica);
    if (wait == null || !seen.add(replica)) {
      return Optional.empty();
    }
    path.add(replica);
    for (int other : wait.missing().get()) {
      if (ended.contains(other)) {
        return Optional.of("replica " + other + ", which has ended");
      }
      if (path.contains(other) || obstacle(other, path, seen).isPresent()) {
        Instruction stuckIn = requireNonNull(waiting.get(other)).instruction();
        return Optional.of("replica %d, which is stuck in %s".formatted(other, describe(stuckIn)));
      }
    }
    path.remove(replica);
    return Optional.empty();
  }
}
