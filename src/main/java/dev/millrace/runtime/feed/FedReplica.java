package dev.millrace.runtime.feed;

import dev.millrace.device.DeviceContext;
import dev.millrace.device.Permit;
import dev.millrace.hlo.DevicePosition;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;

/** What the feeds need of the replica that they serve. */
public interface FedReplica {
  DevicePosition position();

  DeviceContext context();

  /**
   * Waits for the compute stream. A loop that sees the cancel flag just ends, so what the stream
   * has computed can be trusted only once this has returned.
   */
  void settle();

  /** Says in which instruction the replica is blocked, until the permit is closed. */
  Permit blockIn(Instruction instruction);

  boolean isWaitingOn(Opcode opcode);
}
