package dev.millrace.runtime.step;

import dev.millrace.eval.random.RandomState;
import dev.millrace.hlo.Attributes;
import dev.millrace.runtime.feed.Collector;
import dev.millrace.runtime.feed.FedReplica;
import dev.millrace.runtime.feed.Feeder;
import dev.millrace.runtime.feed.Supply;
import dev.millrace.runtime.step.Boundaries.Arrival;
import dev.millrace.runtime.step.Boundaries.Move;
import dev.millrace.tensor.Literal;
import java.util.Optional;
import java.util.function.Supplier;

/** Does for one replica what {@link Boundaries} decides. */
public final class Stepper {
  /** Unwinds a replica whose run ends at a boundary. */
  public static final class Left extends RuntimeException {
    private static final long serialVersionUID = 1;

    private Left() {
      super(null, null, false, false);
    }
  }

  // Looking whether a checkpoint is due would show in steps this short, so it is done less often.
  private static final long SHORT_STEP_NANOS = 50_000;
  private static final int STEPS_BETWEEN_LOOKS = 32;

  private final Boundaries boundaries;
  private final FedReplica replica;
  private final Feeder feeder;
  private final Collector collector;
  private final Supplier<RandomState> random;
  private final int index;
  private final long memoryBytes;
  private Optional<RandomState.Saved> toRestore;
  private long step;
  private long nextLook;
  private long lookedAtStep;
  private long lookedAt = System.nanoTime();

  public Stepper(
      Boundaries boundaries,
      FedReplica replica,
      Feeder feeder,
      Collector collector,
      Supplier<RandomState> random) {
    this.boundaries = boundaries;
    this.replica = replica;
    this.feeder = feeder;
    this.collector = collector;
    this.random = random;
    index = replica.position().device();
    memoryBytes = replica.context().device().memory().limitBytes();
    Optional<ReplicaCheckpoint> start = boundaries.start(index);
    step = start.map(ReplicaCheckpoint::step).orElse(0L) - 1;
    lookedAtStep = step;
    toRestore = start.flatMap(ReplicaCheckpoint::random);
    feeder.startAt(start.map(ReplicaCheckpoint::infeedSteps).orElse(0L));
    collector.startAt(start.map(ReplicaCheckpoint::outfeedSteps).orElse(0L));
  }

  /**
   * Returns when the replica may go on.
   *
   * @param state copies the loop's variables to the host
   * @throws Left if the run ends here
   */
  public void reach(Attributes.Boundary boundary, Supplier<Literal> state) {
    // Not earlier: what comes before the loop must draw what it drew the first time.
    if (toRestore.isPresent()) {
      random.get().restore(toRestore.get());
      toRestore = Optional.empty();
    }
    step++;
    if (step < nextLook
        && boundary == Attributes.Boundary.STEP
        && supply() == Supply.READY
        && boundaries.passes(index, step)) {
      return;
    }
    long requestsSeen = boundaries.requestCount();
    Arrival at = arrival(boundary);
    long stepNanos = (at.nanoTime() - lookedAt) / Math.max(1, step - lookedAtStep);
    nextLook = step + (stepNanos < SHORT_STEP_NANOS ? STEPS_BETWEEN_LOOKS : 1);
    Move move = boundaries.arrive(index, at, stepNanos);
    while (move != Move.GO) {
      switch (move) {
        case SAVE -> save(state);
        case WAIT -> awaitInfeed(requestsSeen);
        case LEAVE, GO -> throw new Left();
      }
      requestsSeen = boundaries.requestCount();
      at = arrival(boundary);
      move = boundaries.next(index, at);
    }
    lookedAt = at.nanoTime();
    lookedAtStep = step;
  }

  private Supply supply() {
    return boundaries.terms().leadingInfeed().isPresent() ? feeder.supply() : Supply.READY;
  }

  private Arrival arrival(Attributes.Boundary boundary) {
    return new Arrival(
        step,
        boundary == Attributes.Boundary.END,
        supply(),
        feeder.keptBytes(),
        memoryBytes,
        System.nanoTime());
  }

  private void save(Supplier<Literal> state) {
    collector.finish();
    replica.settle();
    long start = System.nanoTime();
    ReplicaCheckpoint checkpoint =
        new ReplicaCheckpoint(
            step, state.get(), feeder.steps(), collector.steps(), Optional.of(random.get().save()));
    boundaries.saved(index, checkpoint, System.nanoTime() - start);
  }

  private void awaitInfeed(long requestsSeen) {
    // Finishing what is queued frees its inputs and shows its failure.
    replica.settle();
    try (var _ = replica.blockIn(boundaries.terms().leadingInfeed().orElseThrow())) {
      boundaries.awaitInfeed(index, requestsSeen);
    }
  }
}
