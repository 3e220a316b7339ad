package dev.millrace.runtime;

import dev.millrace.device.ByteRange;
import dev.millrace.device.CancelFlag;
import dev.millrace.device.DeviceContext;
import dev.millrace.device.Permit;
import dev.millrace.eval.Effects;
import dev.millrace.eval.random.RandomState;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Callback;
import dev.millrace.hlo.DevicePosition;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Route;
import dev.millrace.runtime.collective.Channels;
import dev.millrace.runtime.collective.Rendezvous;
import dev.millrace.runtime.collective.Waits;
import dev.millrace.runtime.feed.Collector;
import dev.millrace.runtime.feed.FedReplica;
import dev.millrace.runtime.feed.Feeder;
import dev.millrace.runtime.feed.Feeds;
import dev.millrace.runtime.profile.KernelTimes;
import dev.millrace.runtime.step.Stepper;
import dev.millrace.runtime.waiting.Cancellation;
import dev.millrace.status.Progress;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.Literal;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One copy of a program as it runs: its streams, its feeds and its way to the other copies. A
 * compiled plan and the evaluator meet the world through the same one.
 */
public final class Replica implements Effects, FedReplica {
  private final boolean isProfiled;
  private final Cancellation cancellation;
  private final Rendezvous rendezvous;
  private final Channels channels;
  private final DevicePosition position;
  private final DeviceContext context;
  private final long seed;
  private final Feeder feeder;
  private final Collector collector;
  private final Optional<Stepper> stepper;
  private final KernelTimes kernelTimes = new KernelTimes();
  private final CallbackLog callbacks = new CallbackLog();
  private final Map<Instruction, List<Integer>> groups = new HashMap<>();
  private @Nullable CancelFlag cancelFlag;
  private @Nullable RandomState random;
  private int repeat;
  private volatile @Nullable Instruction waitingOn;

  private record Operands(List<Literal> values) {}

  Replica(
      ReplicaOptions options,
      Feeds feeds,
      Rendezvous rendezvous,
      Channels channels,
      DevicePosition position,
      DeviceContext context) {
    this.rendezvous = rendezvous;
    this.channels = channels;
    isProfiled = options.profile();
    cancellation = feeds.cancellation();
    this.position = position;
    this.context = context;
    seed = new SplittableRandom(options.seed()).nextLong() + position.device();
    feeder = new Feeder(this, feeds, ~seed);
    collector = new Collector(this, feeds);
    stepper =
        options.boundaries().map(it -> new Stepper(it, this, feeder, collector, this::random));
    cancellation.onStop(_ -> raiseCancelFlag());
  }

  @Override
  public DeviceContext context() {
    return context;
  }

  @Override
  public DevicePosition position() {
    return position;
  }

  @Override
  public Literal infeed(Instruction infeed) {
    return feeder.take(infeed);
  }

  @Override
  public void outfeed(Instruction outfeed, Literal value) {
    if (outfeed.attributes() instanceof Attributes.Boundary boundary) {
      stepper.ifPresent(it -> it.reach(boundary, () -> value));
    } else {
      collector.send(outfeed, value);
    }
  }

  @Override
  public List<List<Literal>> exchange(
      Instruction collective, List<Integer> group, List<Literal> operands) {
    return meet(collective, group, Operands.class, new Operands(operands), _ -> {}).stream()
        .map(Operands::values)
        .toList();
  }

  @Override
  public void send(Instruction send, Route route, Literal value) {
    try (var _ = blockIn(send)) {
      channels.send(send, route, value);
    }
  }

  @Override
  public Literal receive(Instruction done, Route route) {
    try (var _ = blockIn(done)) {
      return channels.receive(done, route);
    }
  }

  @Override
  public void report(Callback callback, List<ArrayLiteral> operands) {
    callbacks.add(callback, operands);
  }

  @Override
  public RandomState random() {
    if (random == null) {
      random = new RandomState(seed);
    }
    return random;
  }

  @Override
  public void checkpoint() {
    cancellation.check();
  }

  /** The same for a value that the compute stream will have written. */
  void outfeed(Instruction outfeed, Supplier<List<ByteRange>> sources) {
    if (outfeed.attributes() instanceof Attributes.Boundary boundary) {
      stepper.ifPresent(
          it ->
              it.reach(
                  boundary, () -> collector.download(outfeed.operand(0).shape(), sources.get())));
    } else {
      collector.sendFrom(outfeed, sources.get());
    }
  }

  /** Each repeat draws the same random numbers, so that their count does not change the result. */
  void startRepeat(int number) {
    repeat = number;
    random = null;
    kernelTimes.startRun();
    callbacks.clear();
  }

  Feeder feeder() {
    return feeder;
  }

  Collector collector() {
    return collector;
  }

  CallbackLog callbacks() {
    return callbacks;
  }

  KernelTimes kernelTimes() {
    return kernelTimes;
  }

  @Override
  public void settle() {
    context.compute().synchronize();
    checkpoint();
  }

  <T> void meet(Instruction collective, Class<T> kind, T contribution, Consumer<List<T>> work) {
    meet(collective, groups.computeIfAbsent(collective, position::group), kind, contribution, work);
  }

  @Override
  public Permit blockIn(Instruction instruction) {
    long start = System.nanoTime();
    waitingOn = instruction;
    return () -> {
      waitingOn = null;
      if (isProfiled) {
        context.noteCompute("waiting on " + Waits.describe(instruction), start);
      }
    };
  }

  @Override
  public boolean isWaitingOn(Opcode opcode) {
    Instruction instruction = waitingOn;
    return instruction != null && instruction.opcode() == opcode;
  }

  Progress progress() {
    return new Progress(
        context.device().id(),
        feeder.steps(),
        collector.steps(),
        Optional.ofNullable(waitingOn).map(Waits::describe));
  }

  synchronized CancelFlag cancelFlag() {
    if (cancelFlag == null) {
      cancelFlag = context.device().device().newCancelFlag();
    }
    return cancelFlag;
  }

  /** Called when no stream of the execution touches memory any more. */
  synchronized void release() {
    feeder.release();
    if (cancelFlag != null) {
      cancelFlag.close();
      cancelFlag = null;
    }
  }

  private synchronized void raiseCancelFlag() {
    if (cancelFlag != null) {
      cancelFlag.raise();
    }
  }

  private <T> List<T> meet(
      Instruction collective,
      List<Integer> group,
      Class<T> kind,
      T contribution,
      Consumer<List<T>> work) {
    try (var _ = blockIn(collective)) {
      return rendezvous.meet(
          position.device(), repeat, collective, group, kind, contribution, work);
    }
  }
}
