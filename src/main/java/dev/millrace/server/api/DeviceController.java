package dev.millrace.server.api;

import dev.millrace.engine.Engine;
import dev.millrace.server.http.Routed;
import dev.millrace.server.http.Routed.To;
import dev.millrace.status.DeviceStatus;
import java.util.List;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

@RestController
@Routed(To.ANY_POD)
final class DeviceController {
  private final Engine engine;

  DeviceController(Engine engine) {
    this.engine = engine;
  }

  @GetMapping("/devices")
  List<DeviceStatus> list() {
    return engine.devices();
  }
}
