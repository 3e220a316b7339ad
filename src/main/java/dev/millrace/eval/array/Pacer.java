package dev.millrace.eval.array;

/** Counts work, so that a long operation reaches a checkpoint every few milliseconds. */
public final class Pacer {
  private static final long WORK_BETWEEN_CHECKPOINTS = 1 << 16;

  private final Runnable checkpoint;
  private long work;

  public Pacer(Runnable checkpoint) {
    this.checkpoint = checkpoint;
  }

  /** Notes that about {@code elements} elements were handled. */
  public void advance(long elements) {
    work += elements;
    if (work >= WORK_BETWEEN_CHECKPOINTS) {
      work = 0;
      checkpoint.run();
    }
  }
}
