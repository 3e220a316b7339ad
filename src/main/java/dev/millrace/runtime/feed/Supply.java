package dev.millrace.runtime.feed;

/** How it stands with a replica's next value of infeed. */
public enum Supply {
  READY,
  AWAITED,
  /** None will come. */
  ENDED
}
