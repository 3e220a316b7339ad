package dev.millrace.engine.job;

import dev.millrace.device.Input;
import dev.millrace.engine.store.JobFile;
import dev.millrace.engine.store.JobRecord;
import dev.millrace.engine.store.JobRecord.WithValues;
import dev.millrace.runtime.feed.InfeedJournal;
import dev.millrace.runtime.feed.OutfeedLog;
import dev.millrace.status.OutfeedPage;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps a job's file up with the job. For a durable one, nothing is acknowledged or shown before it
 * is on the disk: infeed is written before the program sees it, and outfeed before a reader does,
 * since the order in which replicas give their values cannot be made again. Any other job is
 * written only when it is suspended or the engine closes.
 */
public final class JobJournal implements InfeedJournal {
  private static final Logger log = LoggerFactory.getLogger(JobJournal.class);

  private static final long MIN_LOG_BYTES = 8 << 20;
  private static final Duration MIN_SNAPSHOT_INTERVAL = Duration.ofSeconds(5);

  // The time between snapshots over the time that one takes.
  private static final int COST_RATIO = 20;

  /** The records of a snapshot that are not about feeds and checkpoints. */
  public interface Subject {
    JobRecord.Submitted submitted();

    /** Adds its recipe and its arguments, or else its end. Returns whether it has ended. */
    boolean describe(JobFile file, JobFile.Sink sink) throws IOException;
  }

  private final JobFile file;
  private final JobFeeds feeds;
  private final Subject subject;
  private final boolean durable;
  private final ReentrantLock lock = new ReentrantLock();
  private long outfeedWritten;
  private long deliveredWritten;
  private long checkpointsWritten;
  private long snapshotBytes;
  private long nextSnapshotAt = System.nanoTime();
  private boolean unforced;
  private boolean behind;
  private boolean endWritten;
  private boolean closed;

  private interface Write {
    void run() throws IOException;
  }

  public JobJournal(JobFile file, JobFeeds feeds, Subject subject) {
    this.file = file;
    this.feeds = feeds;
    this.subject = subject;
    durable = subject.submitted().durable();
    if (durable) {
      feeds.infeed().writeTo(this);
    }
  }

  /** Writes a new job down. If it is not durable, that is only so that a crash can be told. */
  public void begin() {
    if (durable) {
      orRefuse(() -> snapshot(true));
    } else {
      JobFile.Snapshot marker =
          sink -> {
            sink.add(subject.submitted().alone());
            sink.add(new JobRecord.Running().alone());
          };
      orWarn("will be unknown after a crash", () -> file.replace(marker, false));
    }
  }

  /** Takes over the file that the job has been restored from. */
  public void resume(boolean ended) {
    orRefuse(
        () -> {
          noteWritten(feeds.outfeed().since(Long.MAX_VALUE));
          checkpointsWritten = feeds.checkpoints().version();
          snapshotBytes = file.length();
          endWritten = ended;
          if (!durable && !ended) {
            file.append(new JobRecord.Running().alone());
            file.force();
          }
        });
  }

  @Override
  public void accept(Supplier<Map<Integer, Long>> steps, Input value, Runnable publish) {
    WithValues record = new JobRecord.Fed(steps.get()).with(List.of(value.toLiteral()));
    orRefuse(
        () -> {
          append(record);
          publish.run();
        });
  }

  /** Returns when the infeed that has been accepted may be acknowledged. */
  public void settleInfeed() {
    if (durable) {
      orRefuse(this::force);
    }
  }

  public void closeInfeed() {
    if (!durable) {
      feeds.infeed().close();
      return;
    }
    orRefuse(
        () -> {
          append(new JobRecord.Closed().alone());
          force();
          feeds.infeed().close();
        });
  }

  /** Returns when a page may be shown. */
  public void reveal(OutfeedPage page) {
    if (durable && !page.values().isEmpty()) {
      orRefuse(
          () -> {
            if (page.next() > outfeedWritten) {
              appendOutfeed();
            }
            force();
          });
    }
  }

  /** Notes how far polls without an index have come. */
  public void noteDelivered() {
    if (durable) {
      orWarn("may repeat a page after a crash", this::appendDelivered);
    }
  }

  /** Called once a job knows how it has ended, before anyone else does. */
  public void end() {
    if (durable) {
      orWarn(
          "has ended, but would go on after a crash",
          () -> {
            behind = true;
            snapshot(true);
          });
    }
  }

  /** Whether {@link #compact} has work. It never waits. */
  public boolean isDue() {
    if (!durable || !lock.tryLock()) {
      return false;
    }
    try {
      boolean isLong = file.length() - snapshotBytes > Math.max(MIN_LOG_BYTES, snapshotBytes);
      boolean isOld = System.nanoTime() - nextSnapshotAt > 0;
      boolean hasMoved = feeds.checkpoints().version() != checkpointsWritten;
      return !closed && ((hasMoved && (isLong || isOld)) || (behind && isOld));
    } finally {
      lock.unlock();
    }
  }

  /** Replaces the log with a snapshot, which bounds both its length and the time to replay it. */
  public void compact() {
    orWarn(
        "keeps its longer log",
        () -> {
          if (isDue()) {
            snapshot(true);
          }
        });
  }

  /** Writes down all there is for the next start, and nothing after that. */
  public void close(boolean live) {
    orWarn(
        durable ? "will go on from its log" : "will not be there at the next start",
        () -> {
          if (endWritten && !behind) {
            appendDelivered();
          } else {
            snapshot(live || durable);
          }
        });
    orWarn("", () -> closed = true);
  }

  public void delete() {
    orWarn(
        "will be back at the next start",
        () -> {
          closed = true;
          file.delete();
        });
  }

  private void snapshot(boolean force) throws IOException {
    long start = System.nanoTime();
    nextSnapshotAt = start + MIN_SNAPSHOT_INTERVAL.toNanos();
    long version = feeds.checkpoints().version();
    var written =
        new Object() {
          boolean ended;
          OutfeedLog.Part outfeed = new OutfeedLog.Part(0, 0, 0, Map.of(), List.of());
        };
    file.replace(
        sink -> {
          sink.add(subject.submitted().alone());
          written.ended = subject.describe(file, sink);
          written.outfeed = feeds.writeTo(sink);
        },
        force);
    noteWritten(written.outfeed);
    checkpointsWritten = version;
    snapshotBytes = file.length();
    unforced = false;
    behind = false;
    endWritten = written.ended;
    if (endWritten) {
      file.releaseContents();
    }
    nextSnapshotAt = Math.max(nextSnapshotAt, start + COST_RATIO * (System.nanoTime() - start));
  }

  private void appendDelivered() throws IOException {
    if (feeds.outfeed().undelivered() != deliveredWritten) {
      appendOutfeed();
    }
  }

  private void appendOutfeed() throws IOException {
    OutfeedLog.Part part = feeds.outfeed().since(outfeedWritten);
    append(JobFeeds.record(part));
    noteWritten(part);
  }

  private void noteWritten(OutfeedLog.Part part) {
    outfeedWritten = Math.max(outfeedWritten, part.next());
    deliveredWritten = part.delivered();
  }

  private void append(WithValues record) throws IOException {
    if (behind) {
      snapshot(true);
    }
    file.append(record);
    unforced = true;
  }

  /** After a failure nobody knows which pages have reached the disk, so all is written again. */
  private void force() throws IOException {
    if (behind) {
      snapshot(true);
    } else if (unforced) {
      behind = true;
      file.force();
      behind = false;
      unforced = false;
    }
  }

  private void orRefuse(Write write) {
    lock.lock();
    try {
      if (closed) {
        throw new MillraceException(Fault.UNAVAILABLE, "the job has been put away");
      }
      write.run();
    } catch (IOException e) {
      throw new MillraceException(
          Fault.BUSY,
          "the job cannot be written to %s (millrace.store-directory), so it waits, and has lost nothing: %s"
              .formatted(file, e.getMessage()),
          e);
    } finally {
      lock.unlock();
    }
  }

  private void orWarn(String consequence, Write write) {
    lock.lock();
    try {
      if (!closed) {
        write.run();
      }
    } catch (IOException | MillraceException e) {
      log.warn("Job {} {}: cannot write {}: {}", feeds.id(), consequence, file, e.toString());
    } finally {
      lock.unlock();
    }
  }
}
