package dev.millrace.compiler.task;

import dev.millrace.compiler.plan.Allocation;
import java.util.Map;

/**
 * A whole module as tasks.
 *
 * @param given the buffers that no task writes: arguments, in order, and constants
 * @param hostInputs how many of the device's arrays the host needs, copied or computed again
 */
public record TaskProgram(Block entry, Map<TaskBuffer, Allocation> given, int hostInputs) {
  public TaskProgram withEntry(Block newEntry) {
    return new TaskProgram(newEntry, given, hostInputs);
  }
}
