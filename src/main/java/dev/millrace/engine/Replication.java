package dev.millrace.engine;

import dev.millrace.device.Holdings;
import dev.millrace.device.Input;
import dev.millrace.device.SharedDevice;
import dev.millrace.hlo.DevicePosition;
import dev.millrace.hlo.HloModule;
import dev.millrace.runtime.Assignment;
import dev.millrace.runtime.collective.CollectiveCopies;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Signature;
import dev.millrace.tensor.TupleShape;
import dev.millrace.tensor.format.RandomLiterals;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;

/** Decides how many copies of a program run, where, and on what, and checks all of it. */
final class Replication {
  private final ExecutionSpec request;
  private final Executable executable;
  private final Platforms platforms;
  private final int count;

  /** A plan does not take its weights as arguments, but what diagnoses it does. */
  private final Set<Integer> bound;

  private Replication(ExecutionSpec request, Optional<WeightBinding> weights, Platforms platforms) {
    this.request = request;
    this.executable = request.executable();
    this.platforms = platforms;
    count = request.replicas().orElseGet(this::impliedCount);
    bound =
        weights
            .filter(_ -> !request.compare() && !request.findNonFinite())
            .map(it -> it.numbers().keySet())
            .orElse(Set.of());
  }

  /**
   * Allocates nothing until it is known that everything fits.
   *
   * @param load if there is a choice, the devices with the least are taken
   */
  static List<Assignment> assign(
      ExecutionSpec request,
      Optional<WeightBinding> weights,
      long peakBytes,
      Platforms platforms,
      ToIntFunction<SharedDevice> load) {
    return new Replication(request, weights, platforms).assign(peakBytes, load);
  }

  private List<Assignment> assign(long peakBytes, ToIntFunction<SharedDevice> load) {
    List<SharedDevice> available = availableDevices();
    List<DevicePosition> positions = positions();
    List<List<Input>> given = givenArguments();
    List<SharedDevice> devices =
        request.devices().isEmpty() ? defaultDevices(available, given, load) : namedDevices();
    for (SharedDevice device : devices) {
      long sharers = devices.stream().filter(d -> d.memory().isSharedWith(device.memory())).count();
      device.memory().checkFits(sharers, peakBytes);
    }
    List<List<Input>> arguments = given.isEmpty() ? randomArguments(devices) : given;
    return IntStream.range(0, count)
        .mapToObj(i -> new Assignment(devices.get(i), positions.get(i), arguments.get(i)))
        .toList();
  }

  private int impliedCount() {
    if (request.arguments() instanceof ExecutionSpec.PerReplica perReplica) {
      return perReplica.values().size();
    }
    HloModule module = executable.module();
    long declared = (long) module.replicaCount() * module.partitionCount();
    return request.devices().isEmpty()
        ? Math.clamp(declared, 1, Integer.MAX_VALUE)
        : request.devices().size();
  }

  private List<SharedDevice> availableDevices() {
    List<SharedDevice> available =
        platforms.devices(executable.platform()).stream()
            .filter(device -> device.failure().isEmpty())
            .toList();
    if (count < 1) {
      throw invalid("replicaArguments is empty; give one list of arguments for each replica");
    }
    if (count > available.size()) {
      throw invalid(
          "%d replicas need %d devices, and the %s platform has %d"
              .formatted(count, count, executable.platform(), available.size()));
    }
    return available;
  }

  private List<DevicePosition> positions() {
    int declared = executable.module().partitionCount();
    boolean whole = count % declared == 0;
    if (!whole && !executable.collectives().isEmpty()) {
      throw invalid(
          "the module has num_partitions=%d, so it runs on a multiple of %d devices, not on %d"
              .formatted(declared, declared, count));
    }
    int partitions = whole ? declared : 1;
    List<DevicePosition> positions =
        IntStream.range(0, count)
            .mapToObj(i -> DevicePosition.ofDevice(i, count / partitions, partitions))
            .toList();
    for (DevicePosition position : positions) {
      executable.collectives().forEach(collective -> CollectiveCopies.check(collective, position));
    }
    return positions;
  }

  /** Empty if they are to be generated. */
  private List<List<Input>> givenArguments() {
    Signature signature = executable.signature();
    List<List<Input>> lists = new ArrayList<>();
    switch (request.arguments()) {
      case ExecutionSpec.Random _ -> {}
      case ExecutionSpec.Shared shared -> {
        List<Input> inputs = inputs(shared.values());
        signature.checkArguments(inputs.stream().map(Input::shape).toList(), "");
        IntStream.range(0, count).forEach(_ -> lists.add(inputs));
      }
      case ExecutionSpec.PerReplica perReplica -> {
        if (perReplica.values().size() != count) {
          throw invalid(
              "there are %d replicas, but replicaArguments has %d lists"
                  .formatted(count, perReplica.values().size()));
        }
        for (List<Value> values : perReplica.values()) {
          List<Input> inputs = inputs(values);
          signature.checkArguments(
              inputs.stream().map(Input::shape).toList(), "replica " + lists.size() + ": ");
          lists.add(inputs);
        }
      }
    }
    return lists;
  }

  private List<Input> inputs(List<Value> values) {
    return IntStream.range(0, values.size())
        .mapToObj(
            i ->
                bound.contains(i)
                    ? new Input(values.get(i).shape(), List.of())
                    : RuntimeInputs.of(values.get(i)))
        .toList();
  }

  /** They count against the device while they are made, so that a crowd cannot fill the host. */
  private List<List<Input>> randomArguments(List<SharedDevice> devices) {
    long bytes =
        new TupleShape(executable.signature().parameters())
            .leaves().stream().mapToLong(ArrayShape::byteSize).sum();
    try (Holdings reserved = new Holdings()) {
      devices.forEach(device -> reserved.add(device.memory().setAside(bytes)));
      return randomArguments();
    }
  }

  private List<List<Input>> randomArguments() {
    RandomLiterals seeded = new RandomLiterals(request.seed());
    List<List<Input>> lists = new ArrayList<>();
    while (lists.size() < count) {
      RandomLiterals random = seeded.split();
      lists.add(
          executable.signature().parameters().stream().map(random::next).map(Input::of).toList());
    }
    return lists;
  }

  /** A lone replica goes where its buffers are; others take the devices with the least load. */
  private List<SharedDevice> defaultDevices(
      List<SharedDevice> available, List<List<Input>> given, ToIntFunction<SharedDevice> load) {
    if (count == 1 && !given.isEmpty()) {
      for (Input input : given.getFirst()) {
        for (Input.Leaf leaf : input.leaves()) {
          if (leaf instanceof Input.OnDevice stored
              && available.contains(stored.array().device())) {
            return List.of(stored.array().device());
          }
        }
      }
    }
    Map<SharedDevice, Integer> loads = new HashMap<>();
    available.forEach(device -> loads.put(device, load.applyAsInt(device)));
    List<SharedDevice> least =
        available.stream().sorted(Comparator.comparing(loads::get)).limit(count).toList();
    return available.stream().filter(least::contains).toList();
  }

  private List<SharedDevice> namedDevices() {
    List<SharedDevice> devices = request.devices().stream().map(platforms::device).toList();
    if (devices.size() != count || Set.copyOf(devices).size() != count) {
      throw invalid(
          "%d replicas need %d different devices, not %s".formatted(count, count, devices));
    }
    for (SharedDevice device : devices) {
      if (!device.platform().equals(executable.platform())) {
        throw invalid("the executable is for " + executable.platform() + ", not for " + device);
      }
    }
    return devices;
  }

  private static MillraceException invalid(String message) {
    return new MillraceException(Fault.INVALID_ARGUMENT, message);
  }
}
