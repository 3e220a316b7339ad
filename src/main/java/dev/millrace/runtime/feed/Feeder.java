package dev.millrace.runtime.feed;

import dev.millrace.device.ByteRange;
import dev.millrace.device.DeviceContext;
import dev.millrace.device.DeviceValue;
import dev.millrace.device.Event;
import dev.millrace.device.Input;
import dev.millrace.device.MemoryFullException;
import dev.millrace.device.Stream;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.runtime.waiting.Cancellation;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.RandomLiterals;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;

/**
 * One replica's end of the infeed. A client's values come from the queue on its device. So do large
 * generated values, which a thread beside the replica copies while the program computes. Small ones
 * are copied on the compute stream as they are needed, which costs less than a hand-off.
 */
public final class Feeder {
  private static final int MAX_BEING_READ = 2;
  private static final long MEMORY_POLL_NANOS = 1_000_000;

  private final FedReplica replica;
  private final Feeds feeds;
  private final int index;
  private final DeviceContext context;
  private final Optional<InfeedSource> source;
  private final boolean runsAhead;
  private final long seed;
  private final StepCounter counter;
  private final Map<Instruction, Shape> shapes = new HashMap<>();
  private final Deque<Taken> beingRead = new ArrayDeque<>();
  private CompletableFuture<?> supplier = CompletableFuture.completedFuture(true);

  /** A value whose buffers the compute stream reads until an event. */
  private record Taken(DeviceValue value, Event read) {
    void free() {
      try (value) {
        read.close();
      }
    }
  }

  public Feeder(FedReplica replica, Feeds feeds, long seed) {
    this.replica = replica;
    this.feeds = feeds;
    index = replica.position().device();
    context = replica.context();
    source = feeds.infeed().source();
    List<Shape> fed = feeds.signature().infeeds();
    runsAhead =
        source.isPresent()
            && fed.size() == 1
            && Collector.isWorthOverlapping(fed.getFirst(), context);
    this.seed = new SplittableRandom(seed).nextLong();
    counter = new StepCounter(feeds.options().job(), index, "infeed");
  }

  public long steps() {
    return counter.steps();
  }

  /** Before it starts: so many values were taken by earlier runs. */
  public void startAt(long steps) {
    counter.startAt(steps);
  }

  public Supply supply() {
    return feeds.infeed().supply(index, steps());
  }

  /** What the infeed keeps of the values that this replica has taken. */
  public long keptBytes() {
    return feeds.infeed().keptBytes(index);
  }

  public void start() {
    if (runsAhead) {
      long first = steps();
      supplier = CompletableFuture.runAsync(() -> supplyFrom(first), feeds.threads());
    }
  }

  /** Called when the run has ended, however it did. Unless that is for good, clients feed on. */
  public void finish(boolean forGood) {
    if (forGood || source.isPresent()) {
      feeds.infeed().abandon(index);
    }
    supplier.join();
  }

  public void release() {
    beingRead.forEach(Taken::free);
    beingRead.clear();
  }

  /** Queues the copy of the next value into the program's memory. */
  public void takeInto(Instruction infeed, List<ByteRange> targets) {
    Stream compute = context.compute();
    if (isGeneratedOnDemand()) {
      List<ArrayLiteral> leaves = generateFor(infeed).leaves();
      for (int i = 0; i < leaves.size(); i++) {
        ByteRange target = targets.get(i);
        context
            .device()
            .copyToDevice(compute, leaves.get(i).data(), target.buffer(), target.offset());
      }
      return;
    }
    // With nothing to take, finish what is queued: that frees its inputs and shows its failure.
    if (!feeds.infeed().isReady(index)) {
      replica.settle();
    }
    freeThoseRead();
    DeviceValue value = dequeue(infeed);
    try {
      for (int i = 0; i < targets.size(); i++) {
        targets.get(i).copyFrom(ByteRange.of(value.leaves().get(i).buffer()), compute);
      }
      beingRead.add(new Taken(value, compute.record()));
    } catch (RuntimeException | Error e) {
      try (value) {
        context.quiesce();
      }
      throw e;
    }
  }

  public Literal take(Instruction infeed) {
    if (isGeneratedOnDemand()) {
      return generateFor(infeed);
    }
    try (DeviceValue value = dequeue(infeed);
        var _ = context.device().awaitTransfer()) {
      return context.download(value);
    }
  }

  private boolean isGeneratedOnDemand() {
    return source.isPresent() && !runsAhead;
  }

  private Literal generateFor(Instruction infeed) {
    if (!source.orElseThrow().hasStep(steps()) || feeds.infeed().isClosed()) {
      throw exhausted(infeed);
    }
    Literal value = generate(shapeOf(infeed), steps());
    if (feeds.signature().infeeds().size() > 1) {
      checkShape(infeed, value.shape());
    }
    counter.step();
    return value;
  }

  /** A step's value does not depend on those before it, so a run can start at any step. */
  private Literal generate(Shape shape, long step) {
    return source
        .orElseThrow()
        .value()
        .orElseGet(() -> new RandomLiterals(seed + step).next(shape));
  }

  private DeviceValue dequeue(Instruction infeed) {
    DeviceValue value;
    try (var _ = replica.blockIn(infeed)) {
      value = feeds.infeed().take(index).orElseThrow(() -> exhausted(infeed));
    }
    try {
      checkShape(infeed, value.shape());
    } catch (HloException e) {
      value.close();
      throw e;
    }
    counter.step();
    return value;
  }

  private void freeThoseRead() {
    while (!beingRead.isEmpty()
        && (beingRead.size() >= MAX_BEING_READ || beingRead.element().read().isDone())) {
      beingRead.element().read().await();
      beingRead.remove().free();
    }
  }

  private void supplyFrom(long first) {
    Shape shape = feeds.signature().infeeds().getFirst();
    try {
      for (long step = first; source.orElseThrow().hasStep(step); step++) {
        supply(Input.of(generate(shape, step)));
      }
    } catch (RuntimeException | Error e) {
      boolean unwanted = e instanceof MillraceException it && it.fault() == Fault.WRONG_STATE;
      if (!unwanted) {
        feeds.cancellation().stop(Cancellation.causeFor(e));
      }
    } finally {
      feeds.infeed().closeQueue(index);
    }
  }

  /** Short of memory, it waits for the program to free earlier values, if it has any. */
  private void supply(Input value) {
    while (true) {
      boolean starving = replica.isWaitingOn(Opcode.INFEED) && !feeds.infeed().isReady(index);
      try {
        feeds.infeed().supply(index, value);
        return;
      } catch (MemoryFullException e) {
        if (starving) {
          throw e;
        }
        LockSupport.parkNanos(MEMORY_POLL_NANOS);
      }
    }
  }

  private void checkShape(Instruction infeed, Shape fed) {
    if (!fed.equals(shapeOf(infeed))) {
      throw new HloException(
          Fault.INVALID_ARGUMENT,
          infeed,
          "it takes %s, but step %d is %s".formatted(shapeOf(infeed), steps(), fed));
    }
  }

  private Shape shapeOf(Instruction infeed) {
    return shapes.computeIfAbsent(infeed, HloModule::fedShape);
  }

  private HloException exhausted(Instruction infeed) {
    return new HloException(
        Fault.INFEED_EXHAUSTED,
        infeed,
        "it needs another value, but the infeed ended after " + steps() + " steps");
  }
}
