package dev.millrace.engine.job;

import dev.millrace.compiler.step.LaneLoop;
import dev.millrace.device.Input;
import dev.millrace.hlo.Axes;
import dev.millrace.runtime.feed.FeedOptions;
import dev.millrace.runtime.waiting.Deadline;
import dev.millrace.status.OutfeedPage;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.TupleLiteral;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;

/** Drives a running {@link LaneLoop} through its feeds. For one thread. */
public final class LaneDriver implements AutoCloseable {
  private final int count;
  private final FeedOptions feeds;
  private final Runnable stop;
  private long read;

  /**
   * @param stop ends the loop and waits until it has given everything back
   */
  public LaneDriver(int count, FeedOptions feeds, Runnable stop) {
    this.count = count;
    this.feeds = feeds;
    this.stop = stop;
  }

  void load(int lane, Literal state) {
    send(lane, state);
  }

  Literal save(int lane) {
    send(count + lane);
    return receive();
  }

  /** Steps the lanes that have a batch, and gives the outputs of each. */
  Map<Integer, List<ArrayLiteral>> step(SortedMap<Integer, List<ArrayLiteral>> batches) {
    ArrayLiteral mask = ArrayLiteral.allocate(ArrayShape.of(ElementType.PRED, count));
    batches.keySet().forEach(lane -> mask.setLong(lane, 1));
    List<Literal> stacked = new ArrayList<>(List.of(mask));
    List<ArrayLiteral> example = batches.firstEntry().getValue();
    for (int i = 0; i < example.size(); i++) {
      ArrayShape row = example.get(i).shape();
      List<Long> sizes = Axes.join(List.of((long) count), row.dimensions());
      ArrayLiteral rows = ArrayLiteral.allocate(ArrayShape.of(row.type(), sizes));
      for (Map.Entry<Integer, List<ArrayLiteral>> batch : batches.entrySet()) {
        rows.data()
            .asSlice(batch.getKey() * row.byteSize())
            .copyFrom(batch.getValue().get(i).data());
      }
      stacked.add(rows);
    }
    send(LaneLoop.STEP, new TupleLiteral(stacked));
    List<ArrayLiteral> outputs = receive().leaves();
    Map<Integer, List<ArrayLiteral>> byLane = new TreeMap<>();
    batches
        .keySet()
        .forEach(lane -> byLane.put(lane, outputs.stream().map(it -> row(it, lane)).toList()));
    return byLane;
  }

  @Override
  public void close() {
    stop.run();
  }

  /** A copy, so that one session's outfeed does not keep the others'. */
  private static ArrayLiteral row(ArrayLiteral rows, int lane) {
    List<Long> sizes = rows.shape().dimensions();
    ArrayShape shape = ArrayShape.of(rows.type(), sizes.subList(1, sizes.size()));
    ArrayLiteral row = ArrayLiteral.allocate(shape);
    row.data().copyFrom(rows.data().asSlice(lane * shape.byteSize(), shape.byteSize()));
    return row;
  }

  private void send(int command, Literal... operands) {
    List<Input> values = new ArrayList<>();
    values.add(Input.of(ArrayLiteral.ofLongs(ArrayShape.of(ElementType.S32), command)));
    List.of(operands).forEach(operand -> values.add(Input.of(operand)));
    values.forEach(value -> feeds.infeed().supply(0, value));
  }

  private Literal receive() {
    OutfeedPage page = feeds.outfeed().read(read, 1, Deadline.NEVER);
    if (page.values().isEmpty()) {
      throw new MillraceException(Fault.DEVICE_FAILED, "the loop that sessions share has ended");
    }
    read = page.next();
    feeds.outfeed().discard();
    return page.values().getFirst().value();
  }
}
