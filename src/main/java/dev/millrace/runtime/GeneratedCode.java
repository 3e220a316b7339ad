package dev.millrace.runtime;

import dev.millrace.device.Arguments;
import dev.millrace.device.Device;
import dev.millrace.device.Kernel;
import java.util.List;

/** The machine code of some regions. Many runs may use it at once, each with its own arguments. */
public interface GeneratedCode extends AutoCloseable {
  /**
   * One kernel for each region, in order. It is called once for each device, before the first run
   * there. A loop that may be long polls {@link Arguments#cancel} and simply ends if it is raised.
   */
  List<Kernel> load(Device device);

  /** The size of {@link Arguments#workspace}. */
  long workspaceBytes();

  /** Called when no run uses it any more. */
  @Override
  void close();
}
