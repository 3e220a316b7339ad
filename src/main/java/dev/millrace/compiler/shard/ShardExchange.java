package dev.millrace.compiler.shard;

import static java.util.Objects.requireNonNull;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.DevicePosition;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Sharding;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.Fault;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;

/** What passes between the devices of a {@code shard_map}, as operations on all of their values. */
final class ShardExchange {
  private final Instruction original;
  private final List<List<Instruction>> operands;
  private final Builder builder;
  private final Map<List<Instruction>, Instruction> combined = new HashMap<>();
  private final Map<Integer, Instruction> joined = new HashMap<>();

  /**
   * @param operands for each device, those of the original
   */
  ShardExchange(Instruction original, List<List<Instruction>> operands, Builder builder) {
    this.original = original;
    this.operands = operands;
    this.builder = builder;
  }

  /** A device's tile of each operand. */
  Instruction split(List<Sharding> shardings, int device) {
    List<Instruction> parts = new ArrayList<>();
    for (Sharding sharding : shardings) {
      Instruction part = operands.get(device).get(parts.size());
      for (int d = 0; d < sharding.tiles().size(); d++) {
        part = share(part, d, sharding.tileOf(device).get(d), sharding.tiles().get(d));
      }
      parts.add(part);
    }
    return builder.pack(original.shape(), parts);
  }

  /**
   * The whole arrays of a device's team. Of members that hold the same tile, the first gives it.
   */
  Instruction join(List<Sharding> shardings, int device) {
    int team = shardings.isEmpty() ? 0 : shardings.getFirst().teamOf(device);
    return joined.computeIfAbsent(team, _ -> joinTeam(shardings, team));
  }

  /** What a collective gives one device. */
  Instruction collective(int device) {
    DevicePosition position = DevicePosition.ofDevice(device, 1, operands.size());
    List<Integer> group = position.group(original);
    int rank = group.indexOf(device);
    List<Instruction> results = new ArrayList<>();
    for (int i = 0; i < original.operands().size(); i++) {
      List<Instruction> values = ofGroup(group, i);
      Instruction result =
          switch (original.opcode()) {
            case ALL_REDUCE -> folded(values);
            case REDUCE_SCATTER ->
                share(folded(values), dimensions().getFirst(), rank, group.size());
            case ALL_GATHER ->
                combined.computeIfAbsent(
                    values, _ -> builder.concatenate(values, dimensions().getFirst()));
            case ALL_TO_ALL -> allToAll(group, rank, i);
            case COLLECTIVE_BROADCAST, COLLECTIVE_PERMUTE -> {
              OptionalInt source = position.source(original);
              yield source.isPresent()
                  ? values.get(source.getAsInt())
                  : builder.zeros(values.getFirst().shape());
            }
            default -> throw ShardUnrolling.unsupported(original, "it stands in a shard_map");
          };
      results.add(result);
    }
    Instruction value = builder.pack(original.shape(), results);
    if (!value.shape().matches(original.shape())) {
      throw misfit(group.size());
    }
    return value;
  }

  private Instruction joinTeam(List<Sharding> shardings, int team) {
    List<Instruction> wholes = new ArrayList<>();
    for (Sharding sharding : shardings) {
      Map<List<Integer>, Instruction> tiles = new HashMap<>();
      for (int device = 0; device < operands.size(); device++) {
        if (sharding.teamOf(device) == team) {
          tiles.putIfAbsent(sharding.tileOf(device), operands.get(device).get(wholes.size()));
        }
      }
      if (tiles.size() != sharding.tiles().stream().reduce(1, Math::multiplyExact)) {
        throw ShardUnrolling.unsupported(original, "its results lie on different meshes");
      }
      wholes.add(join(tiles, sharding.tiles(), List.of()));
    }
    return builder.pack(original.shape(), wholes);
  }

  private Instruction allToAll(List<Integer> group, int rank, int result) {
    if (dimensions().isEmpty()) {
      if (original.operands().size() != group.size()) {
        throw misfit(group.size());
      }
      return operands.get(group.get(result)).get(rank);
    }
    int dimension = dimensions().getFirst();
    return builder.concatenate(
        ofGroup(group, result).stream()
            .map(value -> share(value, dimension, rank, group.size()))
            .toList(),
        dimension);
  }

  private Instruction folded(List<Instruction> values) {
    Attributes reducer = new Attributes.Call(original.attributes().computations().getFirst());
    return combined.computeIfAbsent(
        values,
        _ ->
            values.stream()
                .reduce((a, b) -> builder.make(Opcode.MAP, a.shape(), List.of(a, b), reducer))
                .orElseThrow());
  }

  private Instruction join(
      Map<List<Integer>, Instruction> tiles, List<Integer> counts, List<Integer> outer) {
    int dimension = outer.size();
    if (dimension == counts.size()) {
      return requireNonNull(tiles.get(outer));
    }
    return builder.concatenate(
        Axes.range(counts.get(dimension)).stream()
            .map(i -> join(tiles, counts, Axes.join(outer, List.of(i))))
            .toList(),
        dimension);
  }

  private Instruction share(Instruction array, int dimension, int index, int count) {
    long size = array.arrayShape().dimension(dimension) / count;
    return builder.slice(array, dimension, index * size, (index + 1) * size);
  }

  private List<Instruction> ofGroup(List<Integer> group, int operand) {
    return group.stream().map(member -> operands.get(member).get(operand)).toList();
  }

  private List<Integer> dimensions() {
    return original.attributes() instanceof Attributes.CollectiveReduce reduce
        ? reduce.dimensions()
        : original.attributes(Attributes.Collective.class).dimensions();
  }

  private HloException misfit(int members) {
    return new HloException(
        Fault.HLO_INVALID, original, "its shape does not fit a group of " + members);
  }
}
