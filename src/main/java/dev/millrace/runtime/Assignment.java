package dev.millrace.runtime;

import dev.millrace.device.Input;
import dev.millrace.device.SharedDevice;
import dev.millrace.hlo.DevicePosition;
import java.util.List;

/** Where one copy of a program runs, and on what. */
public record Assignment(SharedDevice device, DevicePosition position, List<Input> arguments) {}
