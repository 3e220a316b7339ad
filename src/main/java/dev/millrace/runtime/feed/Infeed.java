package dev.millrace.runtime.feed;

import dev.millrace.device.DeviceContext;
import dev.millrace.device.DeviceValue;
import dev.millrace.device.Holdings;
import dev.millrace.device.Input;
import dev.millrace.device.Permit;
import dev.millrace.device.SharedDevice;
import dev.millrace.device.Timeline;
import dev.millrace.runtime.waiting.Cancellation;
import dev.millrace.runtime.waiting.Deadline;
import dev.millrace.status.FeedReceipt;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.Signature;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.TreeMap;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The infeed of one job: a bounded queue on each replica's device. It outlasts the job's runs.
 *
 * <p>Whoever feeds waits for room, claims a place, and only then takes a bulkhead permit and
 * copies. So no permit is held while a queue is full, and the outfeed that would drain it can run.
 */
public final class Infeed {
  private final Optional<InfeedSource> source;
  private final int depth;
  private final List<InfeedQueue> queues = new ArrayList<>();
  private volatile List<Shape> shapes = List.of();
  private volatile Cancellation run = new Cancellation();
  private volatile InfeedJournal journal = InfeedJournal.NONE;
  private volatile Runnable onChange = () -> {};
  private boolean keepsTaken;
  private boolean closed;
  private @Nullable MillraceException refusal;

  /** Values of one replica, of which the first is that of {@code firstStep}. */
  public record Rest(SharedDevice device, long firstStep, List<DeviceValue> values) {}

  /**
   * @param source absent, a client feeds
   * @param depth the most values that wait on a device for one replica
   */
  public Infeed(Optional<InfeedSource> source, int depth) {
    this.source = source;
    this.depth = depth;
  }

  /** From now on what a replica takes is kept, until {@link #forgetBefore} lets it go. */
  public synchronized void keepTaken() {
    keepsTaken = source.isEmpty();
  }

  public void writeTo(InfeedJournal value) {
    journal = value;
  }

  /** The listener hears of each value and of the close. It holds no lock of this object's. */
  public void onChange(Runnable listener) {
    onChange = listener;
  }

  /** Makes the queues, unless an earlier run has. */
  public synchronized void open(List<Shape> taken, List<SharedDevice> devices, Timeline timeline) {
    if (queues.isEmpty()) {
      shapes = taken;
      devices.forEach(device -> queues.add(new InfeedQueue(device.newContext(timeline))));
    }
  }

  /** Serves a new run, which starts from the checkpoints. */
  public synchronized void serve(Cancellation cancellation) {
    run = cancellation;
    cancellation.wakeOnStop(this);
    for (InfeedQueue queue : queues) {
      queue.rewind();
      if (source.isPresent()) {
        queue.discardValues();
        queue.abandoned = false;
        queue.closed = closed;
      }
    }
  }

  /** The same for steps that no run of this job takes. */
  public void serveWithoutRun() {
    serve(new Cancellation());
  }

  /** Takes a value that is ready. */
  public Literal takeToHost(int replica) {
    DeviceContext context = queues.get(replica).context;
    try (DeviceValue value = take(replica).orElseThrow();
        var _ = context.device().awaitTransfer()) {
      return context.download(value);
    }
  }

  /** Adds values to a replica's queue as an earlier process had them, however many. */
  public synchronized void restore(int replica, long firstStep, List<Literal> values) {
    InfeedQueue queue = queues.get(replica);
    values.forEach(value -> queue.values.add(queue.context.upload(value)));
    queue.nextStep = firstStep + values.size();
  }

  /** For a job that ended in an earlier process, so that a repeated step is still passed over. */
  public synchronized void restoreEnded(List<Shape> taken, List<Long> steps, SharedDevice any) {
    open(taken, steps.stream().map(_ -> any).toList(), Timeline.NONE);
    for (int replica = 0; replica < steps.size(); replica++) {
      queues.get(replica).nextStep = steps.get(replica);
      queues.get(replica).abandoned = true;
    }
  }

  public Optional<InfeedSource> source() {
    return source;
  }

  /**
   * Puts values on the devices, in order, until all are there or one finds no room in time.
   *
   * @param replica absent, every replica that still runs
   * @param step that of the first value; a step that was accepted before is passed over
   */
  public FeedReceipt offer(
      List<Input> values, OptionalInt replica, OptionalLong step, Deadline deadline) {
    Signature.checkHasInfeed(shapes);
    if (source.isPresent()) {
      throw wrongState("this job generates its own infeed");
    }
    if (step.orElse(0) < 0) {
      throw new MillraceException(Fault.INVALID_ARGUMENT, "steps count from 0");
    }
    List<InfeedQueue> targets = replica.isPresent() ? List.of(queue(replica.getAsInt())) : queues;
    values.forEach(value -> Signature.checkInfeed(shapes, value.shape()));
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
  public void close() {
    synchronized (this) {
      checkNotRefusing();
      closed = true;
      queues.forEach(queue -> queue.closed = true);
      notifyAll();
    }
    onChange.run();
  }

  public synchronized boolean isClosed() {
    return closed;
  }

  /** Turns all feeding away from now on, and returns once the copies under way have finished. */
  public synchronized void refuse(MillraceException why) {
    refusal = why;
    notifyAll();
    Deadline.NEVER.awaitUninterruptibly(this, () -> noneFilling(queues));
  }

  /** Whether some replica need not wait: it has a value, or will never get one. */
  public synchronized boolean hasNews() {
    return queues.stream().anyMatch(InfeedQueue::isReady);
  }

  /** Waits until a replica need not wait or is {@code wanted}. False if the deadline came first. */
  public synchronized boolean await(int replica, Deadline deadline, BooleanSupplier wanted) {
    InfeedQueue queue = queues.get(replica);
    boolean woken =
        deadline.await(this, () -> queue.isReady() || run.isStopped() || wanted.getAsBoolean());
    run.check();
    return woken;
  }

  /** Has those in {@link #await} look again. */
  public synchronized void wake() {
    notifyAll();
  }

  public synchronized void forgetBefore(int replica, long step) {
    if (replica < queues.size()) {
      queues.get(replica).forgetBefore(step);
    }
  }

  /** For each replica, what a client has fed since its checkpoint. The caller closes the values. */
  public synchronized List<Rest> rests() {
    return source.isPresent() ? List.of() : queues.stream().map(InfeedQueue::rest).toList();
  }

  /** Gives back the streams of an idle job. The next value borrows them again. */
  public synchronized void returnStreams() {
    queues.stream().filter(queue -> !queue.filling).forEach(queue -> queue.context.close());
  }

  /** How many values wait on the devices. */
  public synchronized int queued() {
    return queues.stream().mapToInt(queue -> queue.values.size()).sum();
  }

  /** Queues one value of the engine's own, waiting for room. It throws once no more are wanted. */
  public void supply(int replica, Input value) {
    List<InfeedQueue> target = List.of(queues.get(replica));
    fill(claim(target, OptionalLong.empty(), Deadline.NEVER), value, SharedDevice::awaitTransfer);
  }

  synchronized void closeQueue(int replica) {
    queues.get(replica).closed = true;
    notifyAll();
  }

  /** How it stands with the next value of a replica that has taken so many. */
  public synchronized Supply supply(int replica, long taken) {
    if (source.isPresent()) {
      return source.get().hasStep(taken) && !closed ? Supply.READY : Supply.ENDED;
    }
    InfeedQueue queue = queues.get(replica);
    if (!queue.isReady()) {
      return Supply.AWAITED;
    }
    return queue.values.isEmpty() ? Supply.ENDED : Supply.READY;
  }

  public synchronized long keptBytes(int replica) {
    return queues.get(replica).keptBytes;
  }

  /** Whether {@link #take} would return at once. */
  synchronized boolean isReady(int replica) {
    return queues.get(replica).isReady();
  }

  /** Waits for a replica's next value, which the caller then owns. Empty if none will come. */
  synchronized Optional<DeviceValue> take(int replica) {
    await(replica, Deadline.NEVER, () -> false);
    notifyAll();
    InfeedQueue queue = queues.get(replica);
    Optional<DeviceValue> taken = Optional.ofNullable(queue.values.poll());
    taken.filter(_ -> keepsTaken).ifPresent(queue::keep);
    return taken;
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
    returnStreams();
    run = new Cancellation();
    onChange = () -> {};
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
      checkNotRefusing();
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
        && !queue.abandoned
        && refusal == null;
  }

  private void checkNotRefusing() {
    if (refusal != null) {
      throw refusal;
    }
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
    if (claimed.isEmpty()) {
      return;
    }
    try (Holdings copies = new Holdings()) {
      List<DeviceValue> placed = new ArrayList<>();
      for (InfeedQueue queue : claimed) {
        try (var _ = permit.apply(queue.context.device())) {
          placed.add(copies.add(value.placeOn(queue.context)));
        }
      }
      journal.accept(() -> nextSteps(claimed), value, () -> publish(claimed, placed));
    } catch (MillraceException e) {
      // The stream is broken for good, so the program could only wait for ever.
      if (e.fault() == Fault.DEVICE_FAILED) {
        run.stop(e);
      }
      throw e;
    } finally {
      endClaim(claimed);
    }
    onChange.run();
  }

  private synchronized Map<Integer, Long> nextSteps(List<InfeedQueue> claimed) {
    Map<Integer, Long> steps = new TreeMap<>();
    claimed.forEach(queue -> steps.put(queues.indexOf(queue), queue.nextStep));
    return steps;
  }

  private synchronized void publish(List<InfeedQueue> claimed, List<DeviceValue> copies) {
    for (int i = 0; i < copies.size(); i++) {
      claimed.get(i).values.add(copies.get(i).share());
      claimed.get(i).nextStep++;
    }
  }

  private synchronized void endClaim(List<InfeedQueue> claimed) {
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
