package dev.millrace.runtime.collective;

import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Route;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;

/** The values that the replicas of one execution have sent, and that are yet to be received. */
public final class Channels {
  /** On one route. XLA's devices hold none, and its pipelined loops run two trips ahead. */
  private static final int MAX_IN_FLIGHT = 16;

  private final Waits waits;
  private final Map<Route, Deque<Message>> queues = new LinkedHashMap<>();

  private record Message(Instruction send, Literal value) {}

  public Channels(Waits waits) {
    this.waits = waits;
  }

  public void send(Instruction send, Route route, Literal value) {
    Deque<Message> queue = queue(route);
    await(route.source(), send, route.target(), () -> queue.size() < MAX_IN_FLIGHT);
    waits.update(() -> queue.add(new Message(send, value)));
  }

  public Literal receive(Instruction done, Route route) {
    Deque<Message> queue = queue(route);
    synchronized (waits) {
      await(route.target(), done, route.source(), () -> !queue.isEmpty());
      waits.notifyAll();
      return queue.remove().value();
    }
  }

  /** Once all replicas have ended. XLA would hang in a send that nothing receives. */
  public void checkAllReceived() {
    queues.forEach(
        (route, queue) -> {
          if (!queue.isEmpty()) {
            throw new HloException(
                Fault.DEADLOCK,
                queue.element().send(),
                "replica %d ended without receiving what replica %d sent"
                    .formatted(route.target(), route.source()));
          }
        });
  }

  private Deque<Message> queue(Route route) {
    synchronized (waits) {
      return queues.computeIfAbsent(route, _ -> new ArrayDeque<>());
    }
  }

  private void await(int self, Instruction instruction, int peer, BooleanSupplier ready) {
    waits.await(self, instruction, () -> ready.getAsBoolean() ? List.of() : List.of(peer), ready);
  }
}
