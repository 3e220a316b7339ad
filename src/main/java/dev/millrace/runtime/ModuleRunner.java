package dev.millrace.runtime;

import dev.millrace.device.DeviceValue;
import java.util.List;

/** A module that is ready to run on one platform. Any number of replicas may use it at once. */
public interface ModuleRunner {
  /** One replica's use of a runner, with all the memory that it needs. */
  interface Instance extends AutoCloseable {
    /** Runs the module once, and returns when the device has finished. It may be called again. */
    void run();

    /** The value of the last run, which belongs to this instance. */
    DeviceValue result();

    /** Called when no stream of the execution touches memory any more. */
    @Override
    void close();
  }

  /** The device memory that one instance needs, arguments and result included. */
  long peakBytes();

  /** Takes the memory for one replica. The arguments are not written, and outlive the instance. */
  Instance bind(Replica replica, List<DeviceValue> arguments);

  /** Frees the device memory that it keeps between executions, unless one is using it. */
  default void trim() {}

  /** From now on it keeps nothing while no instance is open. It can still be bound. */
  default void retire() {}
}
