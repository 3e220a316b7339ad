package dev.millrace.server.api;

import dev.millrace.engine.Buffer;
import dev.millrace.engine.Executable;
import dev.millrace.engine.Job;
import dev.millrace.engine.Value;
import dev.millrace.server.http.Exchange;
import java.util.List;

/**
 * What ids stand for, on one machine or in a cluster. A route publishes what it makes before it
 * replies, so that an id works everywhere as soon as a client has it.
 */
public interface Catalog {
  /** One of the owner's executables, compiled on this machine. */
  Executable executable(String id, String owner);

  /** One of the caller's buffers, on a device of this machine. */
  Buffer buffer(String id, Exchange exchange);

  default void publish(Executable executable, String owner) {}

  default void publish(Job job) {}

  /** Publishes the buffers within some values. */
  default void publish(List<? extends Value> values) {}
}
