package dev.millrace.compiler.shard;

import static java.util.Objects.requireNonNull;

import dev.millrace.compiler.pass.normalize.Inlining;
import dev.millrace.compiler.pass.normalize.TupleSplitting;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Interruption;
import dev.millrace.hlo.Mesh;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Participants;
import dev.millrace.hlo.Sharding;
import dev.millrace.hlo.analysis.TripCount;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Draft;
import dev.millrace.hlo.verify.HloVerifier;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Shape;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * Makes one program for one device of a module that has a {@code shard_map} or a {@code pmap}, and
 * that no partitioner has seen. Each instruction inside is repeated for each device of the mesh, so
 * a collective becomes arithmetic on the copies. Arguments and results stay whole arrays.
 *
 * <pre>
 * p = to shards(x)            p0 = slice(x), p1 = slice(x)
 * y = tanh(p)           =>    y0 = tanh(p0), y1 = tanh(p1)
 * s = all-reduce(y)           s = add(y0, y1)
 * </pre>
 */
public final class ShardUnrolling {
  /** One instruction outside a {@code shard_map}, or else one for each device. */
  private record Value(List<Instruction> copies, boolean inside) {
    static Value whole(Instruction instruction) {
      return new Value(List.of(instruction), false);
    }

    Instruction on(int device) {
      return copies.get(inside ? device : 0);
    }
  }

  private final int devices;
  private final Map<Instruction, List<Sharding>> borders;

  /** The computations that have a border, a collective or a partition's id, or call such a one. */
  private final Set<Computation> affected = new HashSet<>();

  /** Those of them that can only be meant for the inside. */
  private final Set<Computation> perDevice = new HashSet<>();

  /** The borders of the {@code shard_map}s that stand inside another. */
  private final Set<Instruction> nested = new HashSet<>();

  private long made;

  private ShardUnrolling(HloModule module, Map<Instruction, List<Sharding>> borders) {
    this.borders = borders;
    findNested(module);
    int most = module.partitionCount();
    for (Computation computation : module.computations()) {
      boolean bordered =
          computation.instructions().stream()
              .anyMatch(it -> borders.containsKey(it) && !nested.contains(it));
      boolean own = false;
      for (Instruction instruction : computation.instructions()) {
        own |=
            instruction.opcode() == Opcode.PARTITION_ID
                || isCollective(instruction)
                || ShardTransfers.concerns(instruction.opcode())
                || nested.contains(instruction);
        most = Math.max(most, devicesNamed(instruction));
      }
      if (bordered || own || computation.callees().stream().anyMatch(affected::contains)) {
        affected.add(computation);
      }
      if (!bordered && (own || computation.callees().stream().anyMatch(perDevice::contains))) {
        perDevice.add(computation);
      }
    }
    devices = most;
    borders.forEach(
        (border, all) -> {
          if (devices > Mesh.MAX_DEVICES
              || all.stream()
                  .anyMatch(it -> it.deviceCount() != 1 && it.deviceCount() != devices)) {
            throw unsupported(
                border, "its mesh is not one of the module's " + devices + " devices");
          }
        });
  }

  /** Takes a verified module, and gives it back as it is if it has no such part. */
  public static HloModule apply(HloModule module) {
    Map<Instruction, List<Sharding>> borders = new LinkedHashMap<>();
    for (Instruction call : module.instructions(Opcode.CUSTOM_CALL::equals).toList()) {
      if (CustomCallTarget.of(call).bordersShards()) {
        Interruption.check();
        borders.put(call, shardings(call));
      }
    }
    if (borders.isEmpty()) {
      return module;
    }
    if (module.replicaCount() > 1) {
      throw unsupported(borders.keySet().iterator().next(), "the module has replicas as well");
    }
    Computation entry = module.entry();
    Draft draft = new Draft();
    List<Value> parameters = entry.parameters().stream().map(draft::add).map(Value::whole).toList();
    Value result =
        new ShardUnrolling(module, borders)
            .inline(entry, parameters, new Builder(draft, entry.root()));
    HloModule unrolled =
        new HloModule(module.name(), draft.finish(entry.name(), whole(entry.root(), result)), 1, 1);
    HloVerifier.verify(unrolled);
    return unrolled;
  }

  static HloException unsupported(Instruction at, String cause) {
    return new HloException(Fault.UNSUPPORTED, at, cause + Sharding.ADVICE);
  }

  private static List<Sharding> shardings(Instruction border) {
    List<Sharding> shardings = border.attributes(Attributes.CustomCall.class).shardings();
    boolean enters = CustomCallTarget.of(border) == CustomCallTarget.TO_SHARDS;
    boolean fits = shardings.size() == border.operands().size();
    for (int i = 0; fits && i < shardings.size(); i++) {
      ArrayShape operand = border.operand(i).arrayShape();
      ArrayShape result = border.shape().leaves().get(i);
      fits = cuts(shardings.get(i).tiles(), enters ? operand : result, enters ? result : operand);
    }
    if (!fits) {
      throw unsupported(border, "its shardings are missing, or do not fit its shapes");
    }
    return shardings;
  }

  private static boolean cuts(List<Integer> tiles, ArrayShape whole, ArrayShape part) {
    return whole.type() == part.type()
        && whole.rank() == tiles.size()
        && part.rank() == tiles.size()
        && IntStream.range(0, tiles.size())
            .allMatch(d -> whole.dimension(d) == part.dimension(d) * tiles.get(d));
  }

  /** Shardy, too, knows the body of a {@code shard_map} by its name. */
  private void findNested(HloModule module) {
    Set<Computation> inner = new HashSet<>();
    for (Computation computation : module.computations().reversed()) {
      if (inner.contains(computation)
          || computation.name().contains("xla.sdy.manual_computation_body")) {
        inner.addAll(computation.callees());
        computation.instructions().stream().filter(borders::containsKey).forEach(nested::add);
      }
    }
  }

  /** A computation that stays one of its own: the entry, a loop's part or a branch. */
  private Value inline(Computation computation, List<Value> arguments, Builder builder) {
    ShardTransfers transfers = new ShardTransfers(devices);
    Value result = inline(computation, arguments, transfers, builder);
    transfers.checkAllReceived(computation.root());
    return result;
  }

  private Value inline(
      Computation computation, List<Value> arguments, ShardTransfers transfers, Builder builder) {
    Map<Instruction, Value> values = new HashMap<>();
    for (Instruction original : computation.instructions()) {
      List<Value> operands =
          original.operands().stream().map(operand -> requireNonNull(values.get(operand))).toList();
      Value value =
          original.attributes() instanceof Attributes.Parameter(int number)
              ? arguments.get(number)
              : unroll(original, operands, transfers, builder.standingFor(original));
      values.put(original, value);
      count(original, value.copies().size() * (1L + original.operands().size() / 4));
    }
    return requireNonNull(values.get(computation.root()));
  }

  private void count(Instruction original, long instructions) {
    made += instructions;
    if (made > Inlining.MAX_INSTRUCTIONS) {
      throw new HloException(
          Fault.TOO_LARGE,
          original,
          "repeated for %d devices, the module has more than %d instructions"
              .formatted(devices, Inlining.MAX_INSTRUCTIONS));
    }
  }

  private Value unroll(
      Instruction original, List<Value> operands, ShardTransfers transfers, Builder builder) {
    List<Computation> callees = original.attributes().computations();
    boolean inside =
        operands.stream().anyMatch(Value::inside) || callees.stream().anyMatch(perDevice::contains);
    List<Sharding> border = borders.get(original);
    if (border != null || isCollective(original)) {
      // Counted beforehand, because one of these alone can pass the limit.
      long peers = original.opcode() == Opcode.ALL_TO_ALL ? devices : 1;
      count(original, devices * peers * operands.size());
      ShardExchange exchange =
          new ShardExchange(
              original, Axes.range(devices).stream().map(d -> on(d, operands)).toList(), builder);
      if (border == null) {
        return each(exchange::collective);
      }
      if (CustomCallTarget.of(original) == CustomCallTarget.FROM_SHARDS) {
        return nested.contains(original)
            ? each(device -> exchange.join(border, device))
            : Value.whole(exchange.join(border, 0));
      }
      if (inside && !nested.contains(original)) {
        throw unsupported(original, "one shard_map stands inside another, in GSPMD's form");
      }
      return each(device -> exchange.split(border, device));
    }
    if (ShardTransfers.concerns(original.opcode())) {
      return each(device -> transfers.on(device, original, on(device, operands), builder));
    }
    if (original.opcode() == Opcode.PARTITION_ID) {
      return each(device -> builder.filled(original.arrayShape(), device));
    }
    if (callees.stream().anyMatch(affected::contains)) {
      return switch (original.opcode()) {
        case CALL -> inline(callees.getFirst(), operands, transfers, builder);
        case WHILE, CONDITIONAL -> {
          if (!inside) {
            yield Value.whole(
                repeat(
                    original,
                    original.attributes().mapComputations(callee -> outside(callee, builder)),
                    on(0, operands),
                    builder));
          }
          if (callees.stream().anyMatch(callee -> callee.uses(ShardUnrolling::reachesOutside))) {
            throw unsupported(original, "it has an effect inside a shard_map");
          }
          yield original.opcode() == Opcode.WHILE
              ? inLockstep(original, operands.getFirst(), builder)
              : allBranches(original, operands, builder);
        }
        default -> throw unsupported(original, "it calls a part of a shard_map");
      };
    }
    // A callback is simply reached once for each device.
    if (inside
        && (original.opcode().hasEffect()
            || callees.stream().anyMatch(it -> it.uses(Opcode::hasEffect)))) {
      throw unsupported(original, "it has an effect inside a shard_map");
    }
    return inside
        ? each(device -> repeat(original, original.attributes(), on(device, operands), builder))
        : Value.whole(repeat(original, original.attributes(), on(0, operands), builder));
  }

  /** A loop's part or a branch that holds whole {@code shard_map}s. */
  private Computation outside(Computation callee, Builder builder) {
    return builder.computation(
        callee.name(),
        Builder.shapesOf(callee.parameters()),
        (inner, parameters) ->
            whole(
                callee.root(),
                inline(callee, parameters.stream().map(Value::whole).toList(), inner)));
  }

  /** One loop over the states of all devices. Those that have ended keep theirs. */
  private Value inLockstep(Instruction original, Value initial, Builder builder) {
    Attributes.While loop = original.attributes(Attributes.While.class);
    boolean sameTrips = TripCount.of(original).isPresent();
    Instruction first = pack(initial, builder);
    List<Shape> shape = List.of(first.shape());
    Computation condition =
        builder.computation(
            loop.condition().name(),
            shape,
            (inner, state) -> {
              Value more =
                  inline(loop.condition(), List.of(unpack(state.getFirst(), inner)), inner);
              return sameTrips ? more.on(0) : any(more, inner);
            });
    Computation body =
        builder.computation(
            loop.body().name(),
            shape,
            (inner, state) -> {
              Value current = unpack(state.getFirst(), inner);
              Value next = inline(loop.body(), List.of(current), inner);
              if (sameTrips) {
                return pack(next, inner);
              }
              Value more = inline(loop.condition(), List.of(current), inner);
              return pack(choose(more, next, current, inner), inner);
            });
    return unpack(
        builder.make(
            Opcode.WHILE, first.shape(), List.of(first), new Attributes.While(condition, body)),
        builder);
  }

  /** Devices may choose differently, so a branch runs for all if any chooses it. */
  private Value allBranches(Instruction original, List<Value> operands, Builder builder) {
    List<Computation> branches = original.attributes().computations();
    Value chosen =
        each(device -> builder.branchNumber(operands.getFirst().on(device), branches.size()));
    Value result = each(_ -> builder.zeros(original.shape()));
    for (int number = 0; number < branches.size(); number++) {
      Computation branch = branches.get(number);
      long wanted = number;
      Value takes = each(device -> builder.compare(Direction.EQ, chosen.on(device), wanted));
      Instruction arguments = pack(operands.get(number + 1), builder);
      Instruction unchanged = pack(result, builder);
      Computation run =
          builder.computation(
              branch.name(),
              List.of(arguments.shape()),
              (inner, all) ->
                  pack(inline(branch, List.of(unpack(all.getFirst(), inner)), inner), inner));
      Computation skip =
          builder.computation(
              branch.name(), List.of(unchanged.shape()), (_, all) -> all.getFirst());

      Value ran =
          unpack(
              builder.make(
                  Opcode.CONDITIONAL,
                  unchanged.shape(),
                  List.of(any(takes, builder), arguments, unchanged),
                  new Attributes.Conditional(List.of(run, skip))),
              builder);
      result = choose(takes, ran, result, builder);
    }
    return result;
  }

  private static Instruction any(Value predicate, Builder builder) {
    return predicate.copies().stream()
        .reduce((a, b) -> builder.apply(Opcode.OR, a, b))
        .orElseThrow();
  }

  private Value choose(Value predicate, Value onTrue, Value onFalse, Builder builder) {
    return each(d -> TupleSplitting.select(predicate.on(d), onTrue.on(d), onFalse.on(d), builder));
  }

  private static Instruction repeat(
      Instruction original, Attributes attributes, List<Instruction> operands, Builder builder) {
    return builder.make(original.opcode(), original.shape(), operands, attributes);
  }

  private Value each(IntFunction<Instruction> copy) {
    return new Value(IntStream.range(0, devices).mapToObj(copy).toList(), true);
  }

  /** A tuple with an element for each device. */
  private Instruction pack(Value value, Builder builder) {
    return builder.tuple(each(value::on).copies());
  }

  private Value unpack(Instruction tuple, Builder builder) {
    return each(device -> builder.element(tuple, device));
  }

  private static List<Instruction> on(int device, List<Value> values) {
    return values.stream().map(value -> value.on(device)).toList();
  }

  private static Instruction whole(Instruction original, Value value) {
    if (value.inside()) {
      throw unsupported(original, "it differs between devices, outside any shard_map");
    }
    return value.on(0);
  }

  private static boolean reachesOutside(Opcode opcode) {
    return opcode.group() == Opcode.Group.EFFECT && !ShardTransfers.concerns(opcode);
  }

  private static boolean isCollective(Instruction instruction) {
    return instruction.opcode().group() == Opcode.Group.COLLECTIVE;
  }

  /** How many devices there must be for an instruction to make sense. */
  private int devicesNamed(Instruction instruction) {
    IntStream last =
        switch (instruction.attributes()) {
          case Attributes.Collective it -> members(it.participants());
          case Attributes.CollectiveReduce it -> members(it.participants());
          case Attributes.CollectivePermute it -> members(it.pairs());
          case Attributes.Channel it -> members(it.pairs());
          default ->
              borders.getOrDefault(instruction, List.of()).stream()
                  .mapToInt(it -> it.deviceCount() - 1);
        };
    return Math.min(last.max().orElse(0), Mesh.MAX_DEVICES) + 1;
  }

  private static IntStream members(Participants participants) {
    return participants.groups().stream().flatMap(List::stream).mapToInt(Integer::intValue);
  }

  private static IntStream members(List<Attributes.CollectivePermute.Pair> pairs) {
    return pairs.stream().mapToInt(pair -> Math.max(pair.source(), pair.target()));
  }
}
