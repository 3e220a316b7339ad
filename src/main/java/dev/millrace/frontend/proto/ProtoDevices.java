package dev.millrace.frontend.proto;

import static dev.millrace.frontend.proto.Messages.toInt;
import static dev.millrace.frontend.proto.Messages.toInts;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.CollectivePermute.Pair;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Mesh;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Participants;
import dev.millrace.hlo.ReplicaGroups;
import dev.millrace.hlo.Sharding;
import dev.millrace.hlo.text.ShardingText;
import dev.millrace.tensor.ArrayShape;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * What a module says of devices: groups, routes and shardings. A proto seldom states how many
 * replicas and partitions it has, so those are the least that these need.
 */
final class ProtoDevices {
  private static final int REPLICATED = 0;
  private static final Pattern PAIR = Pattern.compile("\\{\\s*+(\\d{1,9}),\\s*+(\\d{1,9})\\s*+}");

  private final Wire.Module module;
  private final ShardingText shardingText;
  private final ReplicaGroups groups = new ReplicaGroups();
  private final Map<Instruction, Wire.Sharding> shardings = new HashMap<>();
  private int replicas = 1;
  private int partitions = 1;
  private int devices = 1;

  ProtoDevices(Wire.Module module) {
    this.module = module;
    shardingText =
        new ShardingText(module.getFrontendAttributes().getEntriesOrDefault("xla.sdy.meshes", ""));
    module.getParameterShardingsList().forEach(this::count);
    count(module.getResultSharding());
  }

  void note(Instruction instruction, Wire.Operation operation) {
    if (operation.hasSharding()) {
      shardings.put(instruction, operation.getSharding());
      count(operation.getSharding());
    }
  }

  HloModule module(Computation entry) {
    Wire.Devices stated = module.getDevices();
    return stated.getReplicas() > 0 && stated.getPartitions() > 0
        ? new HloModule(module.getName(), entry, stated.getReplicas(), stated.getPartitions())
        : new HloModule(
            module.getName(), entry, replicas, Math.max(partitions, devices / replicas));
  }

  static OptionalLong channel(Wire.Operation it) {
    long id = Math.max(it.getChannelId(), it.getAllReduceId());
    return id > 0 ? OptionalLong.of(id) : OptionalLong.empty();
  }

  Participants participants(Wire.Operation it) {
    Participants participants =
        new Participants(groups(it), channel(it), it.getUseGlobalDeviceIds());
    int count = countOf(participants.groups().stream().flatMap(List::stream));
    if (participants.useGlobalDeviceIds()) {
      devices = Math.max(devices, count);
    } else {
      boolean joinsPartitions =
          !it.getOpcode().endsWith(Opcode.ALL_TO_ALL.toString())
              && !it.getOpcode().equals(Opcode.COLLECTIVE_BROADCAST.toString());
      count(count, channel(it).isPresent() && !joinsPartitions);
    }
    return participants;
  }

  Attributes permute(Wire.Operation it) {
    List<Pair> pairs =
        it.getPairsList().stream()
            .map(pair -> new Pair(toInt(pair.getSource()), toInt(pair.getTarget())))
            .toList();
    return new Attributes.CollectivePermute(counted(pairs, it), channel(it));
  }

  List<Pair> routes(Wire.Operation it) {
    String key = "_xla_send_recv_source_target_pairs";
    if (!it.getFrontendAttributes().containsEntries(key)) {
      throw Messages.unsupported("a send or a recv without " + key);
    }
    return counted(
        PAIR.matcher(it.getFrontendAttributes().getEntriesOrThrow(key))
            .results()
            .map(pair -> new Pair(Integer.parseInt(pair.group(1)), Integer.parseInt(pair.group(2))))
            .toList(),
        it);
  }

  /** Those of a custom call that borders a {@code shard_map}. */
  List<Sharding> borderShardings(Wire.Operation it, List<Instruction> operands) {
    CustomCallTarget target =
        CustomCallTarget.named(it.getTarget()).orElse(CustomCallTarget.IDENTITY);
    if (!target.bordersShards()) {
      return List.of();
    }
    boolean entering = target == CustomCallTarget.TO_SHARDS;
    Map<String, String> frontend = it.getFrontendAttributes().getEntriesMap();
    String perValue = frontend.get(entering ? "xla.sdy.in_shardings" : "xla.sdy.out_shardings");
    if (perValue != null) {
      return shardingText.shardy(
          perValue, frontend.getOrDefault("xla.sdy.manual_axes", ""), operands.size());
    }
    if (operands.size() != 1 || !(operands.getFirst().shape() instanceof ArrayShape array)) {
      return List.of();
    }
    // GSPMD puts the sharding on the whole array.
    Wire.Sharding whole = entering ? shardings.get(operands.getFirst()) : it.getSharding();
    return whole == null ? List.of() : List.of(gspmd(whole, array.rank()));
  }

  private Sharding gspmd(Wire.Sharding sharding, int rank) {
    if (sharding.getKind() == REPLICATED && !sharding.hasNamed()) {
      return Sharding.replicated(rank);
    }
    if (sharding.getTilesCount() == 0) {
      throw Messages.unsupported("a sharding that lists no devices" + Sharding.ADVICE);
    }
    List<Integer> ids =
        sharding.getIotaSizesCount() == 0
            ? toInts(sharding.getDevicesList())
            : iota(sharding.getIotaSizesList(), sharding.getIotaOrderList());
    return Sharding.tiled(rank, Mesh.of(toInts(sharding.getTilesList()), ids));
  }

  private List<List<Integer>> groups(Wire.Operation it) {
    if (it.hasMeshGroups()) {
      return alongMesh(it.getMeshGroups());
    }
    if (it.hasIotaGroups() || it.getGroupList().hasIota()) {
      Wire.IotaGroups iota = it.hasIotaGroups() ? it.getIotaGroups() : it.getGroupList().getIota();
      return ReplicaGroups.rows(
          toInts(List.of(iota.getCount(), iota.getSize())),
          iota(iota.getSizesList(), iota.getOrderList()));
    }
    return (it.hasGroupList() ? it.getGroupList().getGroupsList() : it.getGroupsList())
        .stream().map(group -> toInts(group.getIdsList())).toList();
  }

  private List<List<Integer>> alongMesh(Wire.MeshGroups form) {
    Wire.Mesh mesh = form.getMesh();
    List<Integer> sizes = mesh.getAxesList().stream().map(axis -> toInt(axis.getSize())).toList();
    return groups.alongMesh(
        sizes,
        mesh.hasIota()
            ? iota(mesh.getIota().getSizesList(), mesh.getIota().getOrderList())
            : toInts(mesh.getDeviceIdsList()),
        form.getPartsList().stream().map(part -> part(part, sizes)).toList());
  }

  private static ReplicaGroups.Part part(Wire.MeshPart part, List<Integer> sizes) {
    int axis = toInt(part.getAxis());
    return part.hasFactor()
        ? new ReplicaGroups.Part(
            axis, toInt(part.getFactor().getBefore()), toInt(part.getFactor().getSize()))
        : new ReplicaGroups.Part(axis, 1, axis >= 0 && axis < sizes.size() ? sizes.get(axis) : 1);
  }

  private List<Integer> iota(List<Long> sizes, List<Long> order) {
    return groups.iota(toInts(sizes), order.isEmpty() ? Axes.range(sizes.size()) : toInts(order));
  }

  private List<Pair> counted(List<Pair> pairs, Wire.Operation it) {
    count(
        countOf(pairs.stream().map(pair -> Math.max(pair.source(), pair.target()))),
        channel(it).isPresent());
    return pairs;
  }

  private void count(Wire.Sharding sharding) {
    sharding.getElementsList().forEach(this::count);
    count(Mesh.count(toInts(sharding.getTilesList())), true);
  }

  private void count(int count, boolean ofPartitions) {
    if (ofPartitions) {
      partitions = Math.max(partitions, count);
    } else {
      replicas = Math.max(replicas, count);
    }
  }

  private static int countOf(Stream<Integer> ids) {
    return Math.min(ids.reduce(0, Math::max), Mesh.MAX_DEVICES) + 1;
  }
}
