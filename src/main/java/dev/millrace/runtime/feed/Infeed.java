package dev.millrace.runtime.feed;

import dev.millrace.device.DeviceContext;
import dev.millrace.device.DeviceValue;
import dev.millrace.device.Holdings;
import dev.millrace.device.Input;
import dev.millrace.device.Permit;
import dev.millrace.device.SharedDevice;
import dev.millrace.runtime.waiting.Cancellation;
import dev.millrace.runtime.waiting.Deadline;
import dev.millrace.status.FeedReceipt;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Signature;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.function.Function;

/**
 * The infeed of one execution: a bounded queue on each replica's device.
 *
 * <p>Whoever feeds waits for room, claims a place, and only then takes a bulkhead permit and
 * copies. So no permit is held while a queue is full, and the outfeed that would drain it can run.
 */
public final class Infeed {
  private final Signature signature;
  private final int depth;
  private final boolean fedByClient;
  private final Cancellation cancellation;
  private final List<InfeedQueue> queues;

  public Infeed(
      Signature signature,
      FeedOptions options,
      Cancellation cancellation,
      List<DeviceContext> contexts) {
    this.signature = signature;
    this.cancellation = cancellation;
    depth = options.infeedDepth();
    fedByClient = options.source().isEmpty();
    queues = contexts.stream().map(InfeedQueue::new).toList();
    cancellation.wakeOnStop(this);
  }

  /**
   * Puts values on the devices, in order, until all are there or one finds no room in time.
   *
   * @param replica absent, every replica that still runs
   * @param step that of the first value; a step that was accepted before is passed over
   */
  public FeedReceipt offer(
      List<Input> values, OptionalInt replica, OptionalLong step, Deadline deadline) {
    signature.checkHasInfeed();
    if (!fedByClient) {
      throw wrongState("this job generates its own infeed");
    }
    if (step.orElse(0) < 0) {
      throw new MillraceException(Fault.INVALID_ARGUMENT, "steps count from 0");
    }
    List<InfeedQueue> targets = replica.isPresent() ? List.of(queue(replica.getAsInt())) : queues;
    values.forEach(value -> signature.checkInfeed(value.shape()));
    try {
      for (int i = 0; i < values.size(); i++) {
        OptionalLong at = step.isPresent() ? OptionalLong.of(step.getAsLong() + i) : step;
        fill(claim(targets, at, deadline), values.get(i), SharedDevice::admitTransfer);
      }
      return new FeedReceipt(nextStep(targets), Optional.empty());
    } catch (MillraceException e) {
      if (e.fault() != Fault.BUSY) {
        throw e;
      }
      return new FeedReceipt(nextStep(targets), Optional.of(e));
    }
  }

  /** Says that no more values will come. Those that are queued are still taken. */
  public synchronized void close() {
    queues.forEach(queue -> queue.closed = true);
    notifyAll();
  }

  /** How many values wait on the devices. */
  public synchronized int queued() {
    return queues.stream().mapToInt(queue -> queue.values.size()).sum();
  }

  /** Queues one generated value, waiting for room. It throws once no more are wanted. */
  void supply(int replica, Input value) {
    List<InfeedQueue> target = List.of(queues.get(replica));
    fill(claim(target, OptionalLong.empty(), Deadline.NEVER), value, SharedDevice::awaitTransfer);
  }

  synchronized void closeQueue(int replica) {
    queues.get(replica).closed = true;
    notifyAll();
  }

  synchronized boolean isClosed(int replica) {
    return queues.get(replica).closed;
  }

  /** Whether {@link #take} would return at once. */
  synchronized boolean isReady(int replica) {
    return queues.get(replica).isReady();
  }

  /** Waits for a replica's next value, which the caller then owns. Empty if none will come. */
  synchronized Optional<DeviceValue> take(int replica) {
    InfeedQueue queue = queues.get(replica);
    Deadline.NEVER.await(this, () -> queue.isReady() || cancellation.isStopped());
    cancellation.check();
    notifyAll();
    return Optional.ofNullable(queue.values.poll());
  }

  /** Says that a replica has ended, so that its full queue holds up nobody who feeds the rest. */
  synchronized void abandon(int replica) {
    queues.get(replica).abandoned = true;
    notifyAll();
  }

  /** Frees what was never taken, once every copy that is under way has finished. */
  public synchronized void release() {
    queues.forEach(queue -> queue.abandoned = true);
    notifyAll();
    Deadline.NEVER.awaitUninterruptibly(this, () -> noneFilling(queues));
    queues.forEach(InfeedQueue::discardValues);
  }

  private InfeedQueue queue(int replica) {
    if (replica < 0 || replica >= queues.size()) {
      throw new MillraceException(
          Fault.INVALID_ARGUMENT,
          "there is no replica %d; the job has replicas 0 to %d"
              .formatted(replica, queues.size() - 1));
    }
    return queues.get(replica);
  }

  /** Claims the next place in each of the queues that lack a step: in all at once, or in none. */
  private synchronized List<InfeedQueue> claim(
      List<InfeedQueue> targets, OptionalLong step, Deadline deadline) {
    while (true) {
      Deadline.NEVER.await(this, () -> noneFilling(targets));
      List<InfeedQueue> lacking = lacking(targets, step);
      if (lacking.stream().allMatch(queue -> queue.values.size() < depth)) {
        lacking.forEach(queue -> queue.filling = true);
        return lacking;
      }
      if (!deadline.await(this, () -> lacking.stream().noneMatch(it -> isBlocked(it, step)))) {
        throw new MillraceException(
            Fault.BUSY,
            "the infeed queue is full with %d values (millrace.limits.infeed-queue); if the program waits on outfeed, read that"
                .formatted(depth));
      }
    }
  }

  private boolean isBlocked(InfeedQueue queue, OptionalLong step) {
    return queue.values.size() >= depth
        && queue.nextStep <= step.orElse(Long.MAX_VALUE)
        && !queue.closed
        && !queue.abandoned;
  }

  private List<InfeedQueue> lacking(List<InfeedQueue> targets, OptionalLong step) {
    long next = nextStep(targets);
    if (step.isPresent() && step.getAsLong() < next) {
      return List.of();
    }
    List<InfeedQueue> live = live(targets);
    if (live.isEmpty()) {
      throw wrongState("the program has ended, and takes no infeed from step " + next + " on");
    }
    if (live.getFirst().closed) {
      throw wrongState("the infeed has been closed");
    }
    if (step.isPresent() && step.getAsLong() > next) {
      throw wrongState(
          "step %d would leave a gap: the next step is %d".formatted(step.getAsLong(), next));
    }
    return step.isEmpty() ? live : live.stream().filter(queue -> queue.nextStep == next).toList();
  }

  private void fill(List<InfeedQueue> claimed, Input value, Function<SharedDevice, Permit> permit) {
    List<DeviceValue> copies = List.of();
    try {
      copies =
          Holdings.allOrNone(
              held -> {
                List<DeviceValue> placed = new ArrayList<>();
                for (InfeedQueue queue : claimed) {
                  try (var _ = permit.apply(queue.context.device())) {
                    placed.add(held.add(value.placeOn(queue.context)));
                  }
                }
                return placed;
              });
    } catch (MillraceException e) {
      // The stream is broken for good, so the program could only wait for ever.
      if (e.fault() == Fault.DEVICE_FAILED) {
        cancellation.stop(e);
      }
      throw e;
    } finally {
      publish(claimed, copies);
    }
  }

  /** Ends a claim, with a value for each queue, or with none. */
  private synchronized void publish(List<InfeedQueue> claimed, List<DeviceValue> copies) {
    for (int i = 0; i < copies.size(); i++) {
      claimed.get(i).values.add(copies.get(i));
      claimed.get(i).nextStep++;
    }
    claimed.forEach(queue -> queue.filling = false);
    notifyAll();
  }

  private synchronized long nextStep(List<InfeedQueue> targets) {
    return live(targets).stream()
        .mapToLong(queue -> queue.nextStep)
        .min()
        .orElseGet(() -> targets.stream().mapToLong(queue -> queue.nextStep).max().orElseThrow());
  }

  private static List<InfeedQueue> live(List<InfeedQueue> targets) {
    return targets.stream().filter(queue -> !queue.abandoned).toList();
  }

  private static boolean noneFilling(List<InfeedQueue> targets) {
    return targets.stream().noneMatch(queue -> queue.filling);
  }

  private static MillraceException wrongState(String message) {
    return new MillraceException(Fault.WRONG_STATE, message);
  }
}
