package dev.millrace.engine.model;

import dev.millrace.engine.Invocation;
import dev.millrace.engine.Limit;
import dev.millrace.engine.Result;
import dev.millrace.engine.Value;
import dev.millrace.engine.model.BatchSizes.Size;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.TupleLiteral;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The calls of one version that have the same shapes. One run has the turn, and the calls that
 * arrive meanwhile make the next. Nothing ever waits for more calls to come.
 *
 * <p>A lone call runs on its own thread. A batch runs on one of the engine's, so that each of its
 * callers can leave. If a batch fails, for whatever reason, each of its calls runs by itself and
 * gets its own answer or its own error.
 */
final class BatchQueue implements AutoCloseable {
  private static final Duration HANG_UP_POLL = Duration.ofSeconds(1);
  private static final Duration OVERDUE_POLL = Duration.ofMillis(50);

  /** The run that the queue waits for. */
  private record Turn(List<Ticket> tickets, long start) {}

  private final Batcher.Calls calls;
  private final BatchSizes sizes;
  private final Usage usage;
  private final Executor threads;
  private final Duration longestRun;
  private final FairQueue<Ticket> waiting;
  private final Patience patience = new Patience();
  private final AtomicInteger present = new AtomicInteger();
  private @Nullable Turn turn;

  BatchQueue(Batcher.Calls calls, BatchSizes sizes, Usage usage, ModelServices services) {
    this.calls = calls;
    this.sizes = sizes;
    this.usage = usage;
    threads = services.threads();
    longestRun = Duration.ofMillis(services.limits().get(Limit.RUN_TIME));
    waiting = new FairQueue<>(services.limits().get(Limit.BATCH_QUEUE));
  }

  BatchSizes sizes() {
    return sizes;
  }

  Result run(ModelCall call) {
    Ticket ticket = new Ticket(call, longestRun);
    int company = present.incrementAndGet();
    try {
      boolean queued = enter(ticket, company);
      Ticket.Outcome outcome =
          ticket.await(sizes.timeVaries() ? OVERDUE_POLL : HANG_UP_POLL, this::passIfOverdue);
      return switch (outcome) {
        case Ticket.Answered(Result result) -> result;
        case Ticket.Refused(MillraceException cause) -> throw cause;
        case Ticket.Alone _ -> alone(queued ? call.within(ticket.remaining()) : call);
      };
    } finally {
      present.decrementAndGet();
      leave(ticket);
    }
  }

  @Override
  public void close() {
    sizes.close();
  }

  private Result alone(ModelCall call) {
    long start = System.nanoTime();
    Result result = calls.alone(call);
    patience.note(System.nanoTime() - start);
    return result;
  }

  /** Queues a call, or decides at once that it runs by itself. */
  private synchronized boolean enter(Ticket ticket, int company) {
    if (turn == null) {
      giveTurn(ticket);
      return false;
    }
    if (sizes.isEmpty()) {
      sizes.choose(company);
    }
    if (sizes.isEmpty() || isInAHurry(ticket)) {
      ticket.decide(Ticket.Alone.ASIDE);
      return false;
    }
    usage.enqueued();
    waiting.add(ticket.call().principal(), ticket).ifPresent(this::refuse);
    return true;
  }

  /** Whether sitting out another caller's endless loop could cost a call its own answer. */
  private boolean isInAHurry(Ticket ticket) {
    return sizes.timeVaries()
        && ticket.timeout().compareTo(patience.with(sizes.largest()).multipliedBy(4)) < 0;
  }

  private void refuse(Ticket ticket) {
    usage.dequeued(ticket.waited());
    ticket.decide(
        new Ticket.Refused(
            Limit.BATCH_QUEUE.refusal(
                Fault.BUSY, waiting.size() + " requests are waiting for this model already")));
  }

  private synchronized void leave(Ticket ticket) {
    ticket.decide(Ticket.Alone.ASIDE);
    if (turn != null && turn.tickets.equals(List.of(ticket))) {
      passTurn();
    } else if (waiting.remove(ticket.call().principal(), ticket)) {
      usage.dequeued(ticket.waited());
    }
  }

  /** An overdue run goes on, but the queue no longer waits for it. */
  private synchronized void passIfOverdue() {
    if (turn != null
        && sizes.timeVaries()
        && System.nanoTime() - turn.start > patience.with(turn.tickets.size()).toNanos()) {
      passTurn();
    }
  }

  private void passTurn() {
    turn = null;
    while (turn == null && waiting.size() > 0) {
      Optional<Size> size = sizes.choose(waiting.size());
      if (size.isPresent()) {
        startBatch(size.get());
      } else if (sizes.isEmpty()) {
        take().decide(Ticket.Alone.ASIDE);
      } else {
        giveTurn(take());
      }
    }
  }

  private void giveTurn(Ticket ticket) {
    if (ticket.decide(Ticket.Alone.IN_TURN)) {
      turn = new Turn(List.of(ticket), System.nanoTime());
    }
  }

  private Ticket take() {
    Ticket ticket = waiting.take();
    usage.dequeued(ticket.waited());
    return ticket;
  }

  private void startBatch(Size size) {
    List<Ticket> tickets =
        Stream.generate(this::take).limit(Math.min(size.rows(), waiting.size())).toList();
    Turn batch = new Turn(tickets, System.nanoTime());
    try {
      threads.execute(() -> runBatch(size, batch));
      turn = batch;
    } catch (RejectedExecutionException _) {
      tickets.forEach(ticket -> ticket.decide(Ticket.Alone.ASIDE));
    }
  }

  private void runBatch(Size size, Turn batch) {
    try {
      answer(size, batch.tickets);
    } catch (MillraceException e) {
      // These are the batch's own. Any other may be one caller's, who now gets it alone.
      if (e.fault() == Fault.TOO_LARGE || e.fault() == Fault.DEVICE_FAILED) {
        sizes.fail(size.rows(), e);
      }
    } catch (RuntimeException e) {
      sizes.fail(size.rows(), e);
    } finally {
      batch.tickets.forEach(ticket -> ticket.decide(Ticket.Alone.ASIDE));
      synchronized (this) {
        if (batch.equals(turn)) {
          passTurn();
        }
      }
    }
  }

  private void answer(Size size, List<Ticket> tickets) {
    // Spare rows repeat a call: zeros could make a loop endless.
    List<List<Value>> rows =
        IntStream.range(0, size.rows())
            .mapToObj(row -> tickets.get(row % tickets.size()).call().inputs())
            .toList();
    List<Value> inputs =
        IntStream.range(0, rows.getFirst().size())
            .<Value>mapToObj(i -> new Value.Tuple(rows.stream().map(row -> row.get(i)).toList()))
            .toList();
    Invocation invocation =
        calls
            .invoke(size.executable(), inputs)
            .cancelWhen(() -> tickets.stream().allMatch(Ticket::isDecided));
    if (sizes.timeVaries()) {
      invocation.timeout(patience.with(tickets.size()));
    }
    Result all = invocation.run();
    usage.executed(tickets.size(), Duration.ofNanos((long) (all.executeMillis().getFirst() * 1e6)));
    List<Literal> answers = ((TupleLiteral) all.literal()).elements();
    for (int row = 0; row < tickets.size(); row++) {
      List<Value> own = List.of(Value.of(answers.get(row)));
      Result result = new Result(own, all.executeMillis(), List.of(), List.of(), Optional.empty());
      tickets.get(row).decide(new Ticket.Answered(result));
    }
  }
}
