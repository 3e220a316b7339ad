package dev.millrace.tensor;

import java.util.Locale;

/** Why something was refused or ended. The codes are part of the public contract. */
public enum Fault {
  /** Input that cannot be read at all. */
  UNREADABLE,
  /** HLO text that does not parse. */
  HLO_SYNTAX,
  /** HLO that parses but breaks a rule. */
  HLO_INVALID,
  /** Valid input that Millrace cannot run. */
  UNSUPPORTED,
  /** A readable argument, value or option that is wrong. */
  INVALID_ARGUMENT,
  NOT_FOUND,
  /** The caller may know of it, but may not do this. */
  FORBIDDEN,
  WRONG_STATE,
  GONE,
  /** Past a stated size limit. */
  TOO_LARGE,
  /** Would work later: a queue, a bulkhead or a device's memory is full now. */
  BUSY,
  /** No such device, or shutting down. */
  UNAVAILABLE,
  TIMEOUT,
  CANCELLED,
  INFEED_EXHAUSTED,
  /** Replicas wait for each other in a way that can never end. */
  DEADLOCK,
  DEVICE_FAILED;

  /** The stable name, such as {@code infeed-exhausted}. */
  public String code() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }
}
