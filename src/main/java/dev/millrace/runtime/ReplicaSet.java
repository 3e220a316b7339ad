package dev.millrace.runtime;

import dev.millrace.device.DeviceContext;
import dev.millrace.device.DeviceValue;
import dev.millrace.device.Holdings;
import dev.millrace.device.Input;
import dev.millrace.device.Permit;
import dev.millrace.device.SharedDevice;
import dev.millrace.device.StreamFailedException;
import dev.millrace.device.Timeline;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Opcode;
import dev.millrace.runtime.collective.Channels;
import dev.millrace.runtime.collective.Rendezvous;
import dev.millrace.runtime.collective.Waits;
import dev.millrace.runtime.feed.FeedOptions;
import dev.millrace.runtime.feed.Feeds;
import dev.millrace.runtime.step.Stepper;
import dev.millrace.runtime.waiting.Cancellation;
import dev.millrace.runtime.waiting.Deadline;
import dev.millrace.status.Profile;
import dev.millrace.status.Progress;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Signature;
import dev.millrace.tensor.format.RawFormat;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.stream.IntStream;

/**
 * The replicas of one program, from the moment that they hold their memory until they give it back.
 * Each has its own thread and streams, so executions share devices and never wait for each other.
 *
 * <p>One thread makes, runs and closes it. Any thread may stop it, feed it or ask how far it is.
 */
public final class ReplicaSet implements AutoCloseable {
  private static final int MAX_SPANS = 100_000;
  private static final Duration MIN_PATIENCE = Duration.ofSeconds(2);
  private static final Duration MAX_PATIENCE = Duration.ofMinutes(1);

  private final Feeds feeds;
  private final ReplicaOptions options;
  private final Cancellation cancellation = new Cancellation();
  private final Waits waits = new Waits(cancellation);
  private final Rendezvous rendezvous = new Rendezvous(waits);
  private final Channels channels = new Channels(waits);
  private final Timeline timeline;
  private final Holdings held = new Holdings();
  private final List<DeviceContext> contexts = new ArrayList<>();
  private final List<Member> members = new ArrayList<>();

  /** The one to blame comes first: that with the fewest values, whichever noticed first. */
  private final NavigableMap<Replica, MillraceException> starved =
      new ConcurrentSkipListMap<>(
          Comparator.comparingLong((Replica replica) -> replica.feeder().steps())
              .thenComparingInt(replica -> replica.position().device()));

  private record Member(
      Replica replica, List<DeviceValue> arguments, ModuleRunner.Instance instance) {}

  /** Places the arguments and takes the memory of every replica, or takes nothing and throws. */
  public ReplicaSet(
      ModuleRunner runner,
      Signature signature,
      List<Assignment> assignments,
      ReplicaOptions options) {
    this.options = options;
    timeline = options.profile() ? new Timeline(MAX_SPANS) : Timeline.NONE;
    feeds = new Feeds(signature, options.feeds(), cancellation, options.threads());
    feeds
        .infeed()
        .open(signature.infeeds(), assignments.stream().map(Assignment::device).toList(), timeline);
    feeds.infeed().serve(cancellation);
    try {
      assignments.forEach(assignment -> members.add(join(runner, assignment)));
    } catch (RuntimeException | Error e) {
      close();
      throw e;
    }
  }

  /** The same arguments and seed for another runner, once. Stopping this one stops that too. */
  public ReplicaSet again(ModuleRunner runner, List<SharedDevice> devices) {
    List<Assignment> assignments = new ArrayList<>();
    for (Member member : members) {
      assignments.add(
          new Assignment(
              devices.get(assignments.size() % devices.size()),
              member.replica().position(),
              member.arguments().stream().map(Input::of).toList()));
    }
    ReplicaOptions once =
        new ReplicaOptions(
            1, options.seed(), false, FeedOptions.none(), Optional.empty(), options.threads());
    ReplicaSet other = new ReplicaSet(runner, feeds.signature(), assignments, once);
    cancellation.onStop(other::stop);
    return other;
  }

  /**
   * Runs every replica to its end, the first on the calling thread, and throws the first failure.
   *
   * @return for each repeat, the milliseconds that the slowest replica took
   */
  public List<Double> run() {
    List<CompletableFuture<long[]>> others = new ArrayList<>();
    try {
      for (Member member : members.subList(1, members.size())) {
        others.add(CompletableFuture.supplyAsync(() -> run(member), options.threads()));
      }
    } catch (RuntimeException | Error e) {
      stop(Cancellation.causeFor(e));
    }
    long[] slowest = run(members.getFirst());
    for (CompletableFuture<long[]> other : others) {
      long[] nanos = other.join();
      for (int i = 0; i < slowest.length; i++) {
        slowest[i] = Math.max(slowest[i], nanos[i]);
      }
    }
    cancellation
        .cause()
        .ifPresent(
            cause -> {
              stop(cause);
              throw cause.fault() == Fault.INFEED_EXHAUSTED
                  ? starved.firstEntry().getValue()
                  : cause;
            });
    channels.checkAllReceived();
    return IntStream.range(0, slowest.length).mapToObj(i -> slowest[i] / 1e6).toList();
  }

  /** The value of each replica, after {@link #run}. They are freed with this execution. */
  public List<DeviceValue> results() {
    return members.stream().map(member -> member.instance().result()).toList();
  }

  public List<Literal> downloadResults() {
    List<Literal> literals = new ArrayList<>();
    for (Member member : members) {
      DeviceContext context = member.replica().context();
      DeviceValue result = member.instance().result();
      try (var _ = context.device().awaitTransfer(RawFormat.byteSize(result.shape()))) {
        literals.add(context.download(result));
      }
    }
    return literals;
  }

  /** What each replica reached in its last repeat, after {@link #run}. */
  public List<CallbackLog> callbacks() {
    return members.stream().map(member -> member.replica().callbacks()).toList();
  }

  public Optional<Profile> profile() {
    if (!options.profile()) {
      return Optional.empty();
    }
    List<Profile.KernelTime> kernels = members.getFirst().replica().kernelTimes().slowestFirst();
    return Optional.of(new Profile(kernels, timeline.spans(), timeline.omitted()));
  }

  /** Ends loops on the devices and wakes every replica that waits. It does not wait itself. */
  public void stop(MillraceException cause) {
    cancellation.stop(cause);
  }

  public Cancellation cancellation() {
    return cancellation;
  }

  /** New references to each replica's arguments, for a later run. */
  public List<List<DeviceValue>> retainArguments() {
    return members.stream()
        .map(member -> member.arguments().stream().map(DeviceValue::retain).toList())
        .toList();
  }

  public List<SharedDevice> devices() {
    return members.stream().map(member -> member.replica().context().device()).toList();
  }

  public List<Progress> progress() {
    return members.stream().map(member -> member.replica().progress()).toList();
  }

  /** Replicas read each other's memory, so all streams come to rest before any of it is freed. */
  @Override
  public void close() {
    try (held) {
      contexts.forEach(DeviceContext::quiesce);
      cancellation.forgetListeners();
    }
  }

  private DeviceContext newContext(Assignment assignment) {
    contexts.add(held.add(assignment.device().newContext(timeline)));
    return contexts.getLast();
  }

  private Member join(ModuleRunner runner, Assignment assignment) {
    SharedDevice device = assignment.device();
    device.checkInService();
    DeviceContext context = newContext(assignment);
    Replica replica =
        new Replica(options, feeds, rendezvous, channels, assignment.position(), context);
    held.add(replica::release);
    List<DeviceValue> arguments = new ArrayList<>();
    try (Permit _ = device.admitArguments(assignment.arguments())) {
      assignment.arguments().forEach(input -> arguments.add(held.add(input.placeOn(context))));
    }
    return new Member(replica, arguments, held.add(runner.bind(replica, arguments)));
  }

  private long[] run(Member member) {
    Replica replica = member.replica();
    long[] nanos = new long[options.repeat()];
    long began = System.nanoTime();
    boolean firstToRunDry = false;
    boolean left = false;
    try {
      replica.feeder().start();
      for (int i = 0; i < nanos.length; i++) {
        replica.checkpoint();
        replica.startRepeat(i);
        long start = System.nanoTime();
        member.instance().run();
        nanos[i] = System.nanoTime() - start;
      }
    } catch (Stepper.Left _) {
      left = true;
    } catch (RuntimeException | Error e) {
      firstToRunDry = fail(replica, Cancellation.causeFor(e));
    }
    waits.leave(replica.position().device());
    replica.feeder().finish(!left && !cancellation.isRewound());
    replica.collector().finish();
    if (firstToRunDry) {
      letOthersRunDry((System.nanoTime() - began) / Math.max(1, replica.feeder().steps()));
    }
    return nanos;
  }

  /**
   * A failure stops all replicas at once, except the end of the infeed: the others may have values
   * left, whose outfeed must not be lost. True if this replica is the first to find it ended.
   */
  private boolean fail(Replica replica, MillraceException cause) {
    MillraceException blamed = members.size() == 1 ? cause : blame(replica, cause);
    if (cause.fault() == Fault.INFEED_EXHAUSTED) {
      starved.put(replica, blamed);
      return cancellation.doom(blamed);
    }
    boolean waitedForOneThatRanDry =
        cause.fault() == Fault.DEADLOCK && cancellation.cause().isPresent();
    if (!waitedForOneThatRanDry) {
      stop(blamed);
    }
    return false;
  }

  /**
   * Waits while the other replicas work through their infeed. If none of them takes a value for the
   * time of a few steps, they are busy with something else, and are stopped.
   */
  private void letOthersRunDry(long nanosPerStep) {
    Duration patience =
        Duration.ofNanos(
            Math.clamp(2 * nanosPerStep, MIN_PATIENCE.toNanos(), MAX_PATIENCE.toNanos()));
    try {
      long before = -1;
      while (infeedSteps() > before || isHeldUpByReader()) {
        before = infeedSteps();
        if (waits.awaitLeft(members.size(), Deadline.after(patience))) {
          return;
        }
      }
      cancellation.cause().ifPresent(this::stop);
    } catch (MillraceException interrupted) {
      stop(interrupted);
    }
  }

  private long infeedSteps() {
    return members.stream().mapToLong(member -> member.replica().feeder().steps()).sum();
  }

  private boolean isHeldUpByReader() {
    return feeds.infeed().queued() > 0
        && members.stream().anyMatch(member -> member.replica().isWaitingOn(Opcode.OUTFEED));
  }

  private MillraceException blame(Replica replica, MillraceException cause) {
    if (cause instanceof StreamFailedException failed) {
      int origin = devices().stream().map(SharedDevice::id).toList().indexOf(failed.device());
      return new MillraceException(
          cause.fault(), "replica " + origin + " on " + cause.getMessage(), cause);
    }
    String message =
        "replica %d on %s: %s"
            .formatted(replica.position().device(), replica.context().device(), cause.getMessage());
    return cause instanceof HloException at
        ? new HloException(at.fault(), message, at.line(), at.column())
        : new MillraceException(cause.fault(), message, cause);
  }
}
