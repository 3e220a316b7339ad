package dev.millrace.runtime.feed;

import dev.millrace.device.Input;
import java.util.Map;
import java.util.function.Supplier;

/** Where a job's infeed is written down before its program can see it. */
public interface InfeedJournal {
  InfeedJournal NONE = (_, _, publish) -> publish.run();

  /**
   * Writes a value down and runs {@code publish}, as one act; or does neither, and throws.
   *
   * @param steps for each replica that gets the value, the step that it is there
   */
  void accept(Supplier<Map<Integer, Long>> steps, Input value, Runnable publish);
}
