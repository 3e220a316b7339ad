package dev.millrace.engine.model;

import dev.millrace.engine.model.VersionStatus.State;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * One version of a model, and the life of its memory. It may be loaded for as long as someone uses
 * it: its model while it serves, and each lease. Its source stays for as long as it is used, or its
 * model lists it.
 */
final class Version {
  /** A failed load is not tried again sooner, or each call would read all the weights. */
  private static final Duration RETRY_PAUSE = Duration.ofSeconds(5);

  private final int number;
  private final VersionSource source;
  private final Usage usage = new Usage();
  private final ModelServices services;
  private final Object loading = new Object();
  private volatile @Nullable LoadedVersion loaded;
  private volatile @Nullable MillraceException failure;
  private long failedAt;
  private int uses;
  private boolean listed = true;

  Version(int number, VersionSource source, ModelServices services) {
    this.number = number;
    this.source = source;
    this.services = services;
  }

  int number() {
    return number;
  }

  VersionSource source() {
    return source;
  }

  Usage usage() {
    return usage;
  }

  synchronized void use() {
    uses++;
  }

  synchronized boolean isUsed() {
    return uses > 0;
  }

  /** Loads it, or waits for whoever does. The caller is among its users. */
  LoadedVersion load() {
    LoadedVersion ready = loaded;
    if (ready != null) {
      return ready;
    }
    synchronized (loading) {
      if (loaded != null) {
        return loaded;
      }
      if (failure != null && System.nanoTime() - failedAt < RETRY_PAUSE.toNanos()) {
        throw failure;
      }
      try {
        ready = LoadedVersion.load(this, services);
      } catch (MillraceException e) {
        failure = e.fault() == Fault.BUSY ? null : e;
        failedAt = System.nanoTime();
        throw e;
      }
      failure = null;
      loaded = ready;
      return ready;
    }
  }

  void release() {
    LoadedVersion unused;
    boolean gone;
    synchronized (this) {
      if (--uses > 0) {
        return;
      }
      unused = loaded;
      loaded = null;
      gone = !listed;
    }
    if (unused != null) {
      unused.close();
    }
    if (gone) {
      source.close();
    }
  }

  /** Says that no model has it any more, so that it gets no new users. */
  void unlist() {
    synchronized (this) {
      uses++;
      listed = false;
    }
    release();
  }

  synchronized VersionStatus status() {
    MillraceException problem = failure;
    State state;
    if (loaded != null) {
      state = State.LOADED;
    } else if (problem != null) {
      state = State.FAILED;
    } else {
      state = uses > 0 ? State.LOADING : State.STORED;
    }
    return new VersionStatus(
        number,
        source.executableId(),
        source.weightBytes(),
        source.batching(),
        Optional.ofNullable(loaded).flatMap(LoadedVersion::whyAlone),
        state,
        Optional.ofNullable(problem).map(MillraceException::getMessage),
        usage.statistics());
  }
}
