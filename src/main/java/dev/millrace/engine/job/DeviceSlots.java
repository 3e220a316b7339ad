package dev.millrace.engine.job;

import dev.millrace.device.Permit;
import dev.millrace.device.SharedDevice;
import dev.millrace.runtime.waiting.Cancellation;
import dev.millrace.runtime.waiting.Deadline;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Bounds the jobs that run on each device. A job takes a slot on all of its devices at once or on
 * none, so no two jobs can each hold what the other needs. Those that came earlier count as if they
 * ran already, so a wide job is not passed for ever by narrow ones.
 */
public final class DeviceSlots {
  private final int slotsPerDevice;
  private final List<Claim> claims = new ArrayList<>();
  private final Map<SharedDevice, Integer> residents = new HashMap<>();

  private final class Claim implements Permit {
    private final List<SharedDevice> devices;

    Claim(List<SharedDevice> devices) {
      this.devices = devices;
    }

    @Override
    public void close() {
      synchronized (DeviceSlots.this) {
        claims.remove(this);
        DeviceSlots.this.notifyAll();
      }
    }
  }

  public DeviceSlots(int slotsPerDevice) {
    this.slotsPerDevice = slotsPerDevice;
  }

  /** The live jobs that a device is home to, whether they run now or not. */
  public synchronized int load(SharedDevice device) {
    return residents.getOrDefault(device, 0);
  }

  /** Counts a job in the {@link #load} of its devices, until the permit is closed. */
  public Permit settle(List<SharedDevice> devices) {
    count(devices, 1);
    return () -> count(devices, -1);
  }

  /** Waits for its turn, and throws if the job is stopped first. */
  public synchronized Permit acquire(List<SharedDevice> devices, Cancellation cancellation) {
    Claim claim = new Claim(devices);
    claims.add(claim);
    try {
      cancellation.wakeOnStop(this);
      Deadline.NEVER.await(this, () -> cancellation.isStopped() || mayRun(claim));
      cancellation.check();
      return claim;
    } catch (RuntimeException e) {
      claim.close();
      throw e;
    }
  }

  private synchronized void count(List<SharedDevice> devices, int change) {
    devices.forEach(device -> residents.merge(device, change, Integer::sum));
  }

  private boolean mayRun(Claim claim) {
    List<Claim> earlier = claims.subList(0, claims.indexOf(claim));
    return claim.devices.stream().noneMatch(device -> isFull(device, earlier));
  }

  private boolean isFull(SharedDevice device, List<Claim> among) {
    return among.stream().filter(claim -> claim.devices.contains(device)).count() >= slotsPerDevice;
  }
}
