package dev.millrace.runtime.feed;

import dev.millrace.device.ByteRange;
import dev.millrace.device.DeviceContext;
import dev.millrace.device.DeviceValue;
import dev.millrace.device.Holdings;
import dev.millrace.device.MemoryFullException;
import dev.millrace.device.Stream;
import dev.millrace.hlo.Instruction;
import dev.millrace.runtime.waiting.Cancellation;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * One replica's end of the outfeed. A large value is set aside on the device, and a thread beside
 * the replica brings it to the host while the program goes on. A small one is copied on the compute
 * stream, which costs less than a hand-off.
 *
 * <p>A value that the program has finished always reaches the log, even if the job stops meanwhile.
 */
public final class Collector {
  private static final long MIN_OVERLAPPED_BYTES = 256 << 10;

  private final FedReplica replica;
  private final Feeds feeds;
  private final int index;
  private final DeviceContext context;
  private final StepCounter counter;
  private Optional<Pending> pending = Optional.empty();

  private record Pending(Instruction outfeed, CompletableFuture<Void> logged) {}

  public Collector(FedReplica replica, Feeds feeds) {
    this.replica = replica;
    this.feeds = feeds;
    index = replica.position().device();
    context = replica.context();
    counter = new StepCounter(feeds.options().job(), index, "outfeed");
  }

  /** Whether a fed value is large enough to travel on a stream of its own. */
  static boolean isWorthOverlapping(Shape shape, DeviceContext context) {
    long bytes = 0;
    for (ArrayShape leaf : shape.leaves()) {
      bytes += leaf.byteSize();
    }
    return bytes >= MIN_OVERLAPPED_BYTES && context.device().settings().separateStreams();
  }

  public long steps() {
    return counter.steps();
  }

  /** Before it starts: so many values were given by earlier runs. */
  public void startAt(long steps) {
    counter.startAt(steps);
  }

  /** Sends out a value that the compute stream will have written. */
  public void sendFrom(Instruction outfeed, List<ByteRange> sources) {
    Shape shape = outfeed.operand(0).shape();
    Optional<DeviceValue> staged =
        isWorthOverlapping(shape, context) ? stage(shape, sources) : Optional.empty();
    if (staged.isEmpty()) {
      send(outfeed, download(shape, sources));
      return;
    }
    finish();
    Runnable collect = () -> collect(staged.get());
    pending =
        Optional.of(new Pending(outfeed, CompletableFuture.runAsync(collect, feeds.threads())));
  }

  public void send(Instruction outfeed, Literal value) {
    finish();
    if (!feeds.options().outfeed().tryAppend(index, steps(), value)) {
      try (var _ = replica.blockIn(outfeed)) {
        append(value);
      }
    }
    counter.step();
  }

  /** Waits until the value that is on its way is in the log. */
  public void finish() {
    if (pending.isPresent()) {
      try (var _ = replica.blockIn(pending.get().outfeed())) {
        pending.get().logged().join();
      }
      pending = Optional.empty();
    }
  }

  public Literal download(Shape shape, List<ByteRange> sources) {
    Stream compute = context.compute();
    List<ArrayLiteral> leaves = new ArrayList<>(sources.size());
    for (ArrayShape leaf : shape.leaves()) {
      ByteRange source = sources.get(leaves.size());
      leaves.add(ArrayLiteral.allocate(leaf));
      context
          .device()
          .copyToHost(compute, source.buffer(), source.offset(), leaves.getLast().data());
    }
    replica.settle();
    return Literal.assemble(shape, leaves.iterator());
  }

  /** A finished copy of the value on the device, unless there is no room for one. */
  private Optional<DeviceValue> stage(Shape shape, List<ByteRange> sources) {
    try {
      return Holdings.allOrNone(
          held -> {
            DeviceValue copy = held.add(context.device().allocate(shape));
            held.add(context::quiesce);
            for (int i = 0; i < sources.size(); i++) {
              ByteRange.of(copy.leaves().get(i).buffer())
                  .copyFrom(sources.get(i), context.compute());
            }
            replica.settle();
            return Optional.of(copy);
          });
    } catch (MemoryFullException _) {
      return Optional.empty();
    }
  }

  private void collect(DeviceValue staged) {
    try {
      Literal value;
      try (staged;
          var _ = context.device().awaitTransfer()) {
        value = context.download(staged);
      }
      append(value);
      counter.step();
    } catch (RuntimeException | Error e) {
      feeds.cancellation().stop(Cancellation.causeFor(e));
    }
  }

  private void append(Literal value) {
    feeds.options().outfeed().append(index, steps(), value, feeds.cancellation());
  }
}
