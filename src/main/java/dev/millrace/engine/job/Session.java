package dev.millrace.engine.job;

import dev.millrace.runtime.feed.InfeedSource;
import dev.millrace.runtime.feed.Supply;
import dev.millrace.runtime.step.ReplicaCheckpoint;
import dev.millrace.status.Progress;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.Signature;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;

/** A feed loop on a model, as a {@link SessionPool} steps it: through its feeds and checkpoints. */
public final class Session {
  private final JobFeeds feeds;
  private final boolean isFed;
  private final Optional<Shape> output;
  private final long lastStep;
  private final Runnable onYield;
  private final AtomicLong step = new AtomicLong();
  private volatile boolean staysAlone;

  /**
   * @param onYield asks the job to end its own execution at the next boundary
   */
  public Session(JobFeeds feeds, Signature loop, long lastStep, Runnable onYield) {
    this.feeds = feeds;
    this.lastStep = lastStep;
    this.onYield = onYield;
    isFed = !loop.infeeds().isEmpty();
    output = loop.outfeeds().stream().findFirst();
  }

  /** The steps behind it when it last had a lane. */
  public long step() {
    return step.get();
  }

  /** Before it takes a lane: it has come as far as its checkpoint. */
  public void catchUp() {
    step.set(checkpoint().step());
  }

  /** As it stands in a lane. */
  public Progress progress(Progress before) {
    long steps = step();
    return new Progress(
        before.device(), isFed ? steps : 0, output.isPresent() ? steps : 0, Optional.empty());
  }

  /** From now on it takes no lane, and leaves the one that it has. */
  public void stayAlone() {
    staysAlone = true;
  }

  /** Whether it has more steps to take, and room for what they give. */
  boolean mayShare() {
    return !staysAlone
        && supply() != Supply.ENDED
        && output.map(feeds.outfeed()::hasRoomFor).orElse(true);
  }

  boolean isReady() {
    return supply() == Supply.READY && mayShare();
  }

  boolean isFinished() {
    return staysAlone || supply() == Supply.ENDED;
  }

  void askToYield() {
    onYield.run();
  }

  /** Its state, from which it goes on in a lane. */
  Literal board() {
    feeds.infeed().serveWithoutRun();
    return checkpoint().state();
  }

  List<ArrayLiteral> takeBatch() {
    if (!isFed) {
      return List.of();
    }
    return feeds
        .infeed()
        .source()
        .flatMap(InfeedSource::value)
        .orElseGet(() -> feeds.infeed().takeToHost(0))
        .leaves();
  }

  void finishStep(List<ArrayLiteral> outputs) {
    output.ifPresent(
        it -> feeds.outfeed().appendNow(0, step(), Literal.assemble(it, outputs.iterator())));
    step.incrementAndGet();
  }

  boolean isSaved() {
    return checkpoint().step() == step();
  }

  boolean keepsTooMuch() {
    return feeds.checkpoints().keepsTooMuch(feeds.infeed().keptBytes(0));
  }

  void save(Literal state) {
    long given = output.isPresent() ? step() : 0;
    ReplicaCheckpoint saved =
        new ReplicaCheckpoint(step(), state, isFed ? step() : 0, given, checkpoint().random());
    feeds.checkpoints().commit(Map.of(0, saved));
  }

  private ReplicaCheckpoint checkpoint() {
    return feeds.checkpoints().latest().firstEntry().getValue();
  }

  private Supply supply() {
    if (step() >= lastStep) {
      return Supply.ENDED;
    }
    return isFed ? feeds.infeed().supply(0, step()) : Supply.READY;
  }
}
