package dev.millrace.engine.job;

import dev.millrace.device.DeviceContext;
import dev.millrace.device.DeviceValue;
import dev.millrace.engine.store.JobFile;
import dev.millrace.engine.store.JobRecord;
import dev.millrace.engine.store.JobRecord.WithValues;
import dev.millrace.eval.random.RandomState;
import dev.millrace.runtime.feed.FeedOptions;
import dev.millrace.runtime.feed.Infeed;
import dev.millrace.runtime.feed.OutfeedLog;
import dev.millrace.runtime.step.Checkpoints;
import dev.millrace.runtime.step.ReplicaCheckpoint;
import dev.millrace.status.OutfeedPage;
import dev.millrace.tensor.Literal;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/** What changes while a job runs and outlasts each run, and how that stands in the job's file. */
public record JobFeeds(String id, Infeed infeed, OutfeedLog outfeed, Checkpoints checkpoints) {
  public JobFeeds(String id, Infeed infeed, OutfeedLog outfeed) {
    this(id, infeed, outfeed, new Checkpoints(infeed));
  }

  public FeedOptions options() {
    return new FeedOptions(id, infeed, outfeed);
  }

  /** Takes in what a file holds. The infeed has its queues, unless the job has ended. */
  public void restore(List<WithValues> records, boolean live) {
    Map<Integer, ReplicaCheckpoint> states = new TreeMap<>();
    for (WithValues it : records) {
      switch (it.record()) {
        case JobRecord.State state -> states.put(state.replica(), checkpoint(state, it.values()));
        case JobRecord.Fed fed when live ->
            fed.steps().forEach((replica, step) -> infeed.restore(replica, step, it.values()));
        case JobRecord.Closed _ -> infeed.close();
        case JobRecord.Outfed outfed -> outfeed.restore(part(outfed, it.values()));
        default -> {}
      }
    }
    checkpoints.commit(states);
  }

  /** Returns the outfeed as it was written. It is taken last, so that no checkpoint is ahead. */
  OutfeedLog.Part writeTo(JobFile.Sink sink) throws IOException {
    try (Checkpoints.Snapshot snapshot = checkpoints.snapshot()) {
      for (Map.Entry<Integer, ReplicaCheckpoint> it : snapshot.checkpoints().entrySet()) {
        sink.add(record(it.getKey(), it.getValue()));
      }
      for (int replica = 0; replica < snapshot.infeed().size(); replica++) {
        Infeed.Rest rest = snapshot.infeed().get(replica);
        List<Literal> values = rest.values().stream().map(it -> download(it, rest)).toList();
        sink.add(new JobRecord.Fed(Map.of(replica, rest.firstStep())).with(values));
      }
    }
    if (infeed.isClosed()) {
      sink.add(new JobRecord.Closed().alone());
    }
    OutfeedLog.Part part = outfeed.since(0);
    sink.add(record(part));
    return part;
  }

  static WithValues record(OutfeedLog.Part part) {
    List<OutfeedPage.Entry> entries = part.entries();
    return new JobRecord.Outfed(
            part.first(),
            part.delivered(),
            part.next(),
            part.steps(),
            entries.stream().map(OutfeedPage.Entry::replica).toList(),
            entries.stream().map(OutfeedPage.Entry::step).toList())
        .with(entries.stream().map(OutfeedPage.Entry::value).toList());
  }

  private static OutfeedLog.Part part(JobRecord.Outfed it, List<Literal> values) {
    List<OutfeedPage.Entry> entries = new ArrayList<>();
    for (int i = 0; i < values.size(); i++) {
      long index = it.next() - values.size() + i;
      entries.add(
          new OutfeedPage.Entry(index, it.replicas().get(i), it.steps().get(i), values.get(i)));
    }
    return new OutfeedLog.Part(it.first(), it.delivered(), it.next(), it.counts(), entries);
  }

  private static WithValues record(int replica, ReplicaCheckpoint it) {
    List<Long> random =
        it.random().map(r -> List.of(r.position(), r.low(), r.high())).orElse(List.of());
    return new JobRecord.State(replica, it.step(), it.infeedSteps(), it.outfeedSteps(), random)
        .with(List.of(it.state()));
  }

  private static ReplicaCheckpoint checkpoint(JobRecord.State it, List<Literal> values) {
    Optional<RandomState.Saved> random =
        Optional.of(it.random())
            .filter(words -> !words.isEmpty())
            .map(words -> new RandomState.Saved(words.get(0), words.get(1), words.get(2)));
    return new ReplicaCheckpoint(
        it.step(), values.getFirst(), it.infeedSteps(), it.outfeedSteps(), random);
  }

  private static Literal download(DeviceValue value, Infeed.Rest rest) {
    try (var _ = rest.device().awaitTransfer();
        DeviceContext context = rest.device().newContext()) {
      return context.download(value);
    }
  }
}
