package dev.millrace.status;

import java.util.Optional;

/**
 * A device at one moment.
 *
 * @param failure why it is out of service, if it is
 */
public record DeviceStatus(
    String id,
    String platform,
    Memory memory,
    Streams streams,
    Transfers transfers,
    Optional<String> failure) {
  /**
   * Both kinds of use count against the limit.
   *
   * @param usedBytes what buffers, executions and feeds hold
   * @param constantBytes what the constants of cached executables hold, until it is needed
   */
  public record Memory(long usedBytes, long constantBytes, long limitBytes) {}

  /** The first three count since the start; the last two are as of now. */
  public record Streams(long created, long reused, long dropped, int borrowed, int idle) {}

  /**
   * The bulkhead, and the copies between host and device since the start.
   *
   * @param rejected the transfers that found the bulkhead full
   */
  public record Transfers(
      int limit,
      int active,
      long rejected,
      long toDevice,
      long toHost,
      long bytesToDevice,
      long bytesToHost) {}
}
