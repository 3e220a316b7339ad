package dev.millrace.client;

import java.util.List;
import java.util.Map;

/** A value on a device. It stands for an argument until it is closed. */
public final class RemoteBuffer implements Argument, AutoCloseable {
  private final Endpoint endpoint;
  private final String id;

  RemoteBuffer(Endpoint endpoint, String id) {
    this.endpoint = endpoint;
    this.id = id;
  }

  public String id() {
    return id;
  }

  /** Its array, or those of its tuple. */
  public List<Tensor> download() {
    return endpoint.request("GET", "/buffers/%s", id).tensors();
  }

  /** Deletes it, unless it is gone already. */
  @Override
  public void close() {
    try {
      endpoint.request("DELETE", "/buffers/%s", id).repeatable().json();
    } catch (ServiceException e) {
      if (e.status() != 404) {
        throw e;
      }
    }
  }

  Map<String, String> reference() {
    return Map.of("buffer", id);
  }
}
