package dev.millrace.server.api;

import dev.millrace.engine.Buffer;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.server.http.Exchange;
import org.springframework.stereotype.Component;

/** On one machine, the engine knows every id and there is nobody to publish to. */
@Component
record LocalCatalog(Engine engine) implements Catalog {
  @Override
  public Executable executable(String id, String owner) {
    return engine.executables().get(id, owner);
  }

  @Override
  public Buffer buffer(String id, Exchange exchange) {
    return engine.buffers().get(id, exchange.owner());
  }
}
