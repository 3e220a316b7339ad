package dev.millrace.status;

import dev.millrace.tensor.Literal;
import java.util.List;

/**
 * Consecutive values of a job's outfeed.
 *
 * @param next the index after the last of them
 * @param done whether the job has ended and nothing comes after them
 */
public record OutfeedPage(List<Entry> values, long next, boolean done) {
  /**
   * One value.
   *
   * @param index its place in the job's log
   * @param step its place among the values of its replica
   */
  public record Entry(long index, int replica, long step, Literal value) {}
}
