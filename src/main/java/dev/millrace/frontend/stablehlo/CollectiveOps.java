package dev.millrace.frontend.stablehlo;

import static dev.millrace.frontend.stablehlo.Checks.require;
import static dev.millrace.frontend.stablehlo.Checks.unsupported;
import static dev.millrace.hlo.Attributes.None.NONE;
import static dev.millrace.hlo.build.Builder.resized;
import static dev.millrace.hlo.build.Builder.sizesOf;
import static java.util.Collections.nCopies;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.Type;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Participants;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.OptionalLong;

/** Operations that several devices take part in. */
final class CollectiveOps {
  private CollectiveOps() {}

  static void define(OpTable table) {
    table.one("replica_id", op -> op.b().make(Opcode.REPLICA_ID, op.operands(), NONE));
    table.one("partition_id", op -> op.b().make(Opcode.PARTITION_ID, op.operands(), NONE));
    table.many(
        "all_reduce", op -> allReduce(op, op.arrays(), participants(op), op.onlyComputation()));
    table.many("cross-replica-sum", CollectiveOps::crossReplicaSum);
    table.many("all_gather", CollectiveOps::allGather);
    table.one("reduce_scatter", CollectiveOps::reduceScatter);
    table.many("all_to_all", op -> op.arrays().stream().map(it -> allToAll(op, it)).toList());
    table.one(
        "collective_permute",
        op ->
            op.b()
                .make(
                    Opcode.COLLECTIVE_PERMUTE,
                    op.arrays(1),
                    new Attributes.CollectivePermute(pairs(op), channel(op))));
    table.many("collective_broadcast", CollectiveOps::broadcast);
    table.many("collective_reduce", CollectiveOps::reduceToRoot);
  }

  static OptionalLong channel(OpSite op) {
    long id =
        op.fields()
            .dictionary("channel_handle")
            .integer("handle", op.fields().integer("channel_id", 0));
    return id > 0 ? OptionalLong.of(id) : OptionalLong.empty();
  }

  static List<Attributes.CollectivePermute.Pair> pairs(OpSite op) {
    List<List<Integer>> rows = op.fields().rows("source_target_pairs");
    require(
        rows.stream().allMatch(row -> row.size() == 2),
        "source_target_pairs must hold pairs of ids");
    return rows.stream()
        .map(row -> new Attributes.CollectivePermute.Pair(row.getFirst(), row.getLast()))
        .toList();
  }

  private static Participants participants(OpSite op) {
    OpFields fields = op.fields();
    List<List<Integer>> groups =
        fields.entries().get("replica_groups") instanceof Attribute.Dictionary axes
            ? op.importer().meshes().groups(fields.of(axes))
            : fields.rows("replica_groups");
    return new Participants(groups, channel(op), fields.flag("use_global_device_ids"));
  }

  private static List<Instruction> allReduce(
      OpSite op, List<Instruction> operands, Participants participants, Computation reducer) {
    Builder b = op.b();
    Attributes reduce = new Attributes.CollectiveReduce(participants, List.of(), reducer);
    return b.unpack(b.make(Opcode.ALL_REDUCE, ReductionOps.promoted(b, operands, reducer), reduce));
  }

  private static List<Instruction> crossReplicaSum(OpSite op) {
    Computation add = op.b().combiner(Opcode.ADD, ArrayShape.of(op.resultElement()));
    return allReduce(op, op.arrays(1), participants(op), add);
  }

  private static List<Instruction> allGather(OpSite op) {
    Participants participants = participants(op);
    int dimension = op.fields().dimension("all_gather_dim");
    List<Shape> shapes = new ArrayList<>();
    for (Instruction operand : op.arrays()) {
      shapes.add(rescaled(op, shapes.size(), operand, dimension, participants, true));
    }
    return op.results(
        op.b()
            .make(
                Opcode.ALL_GATHER,
                shapes.size() == 1 ? shapes.getFirst() : new TupleShape(shapes),
                op.operands(),
                new Attributes.Collective(participants, List.of(dimension))));
  }

  private static Instruction reduceScatter(OpSite op) {
    Participants participants = participants(op);
    int dimension = op.fields().dimension("scatter_dimension");
    Computation reducer = op.onlyComputation();
    List<Instruction> operands = ReductionOps.promoted(op.b(), op.arrays(1), reducer);
    return op.b()
        .make(
            Opcode.REDUCE_SCATTER,
            rescaled(op, 0, operands.getFirst(), dimension, participants, false),
            operands,
            new Attributes.CollectiveReduce(participants, List.of(dimension), reducer));
  }

  /** The operand's shape with one size as the result's type has it, or else as the groups imply. */
  private static ArrayShape rescaled(
      OpSite op, int result, Instruction operand, int dimension, Participants who, boolean grows) {
    List<Long> declared = TypeShapes.sizesOrBounds(op.resultTensor(result));
    List<Long> sizes = sizesOf(operand);
    require(
        dimension >= 0 && dimension < sizes.size() && declared.size() == sizes.size(),
        "its dimension must be one of its operand and of its result");
    long size = declared.get(dimension);
    if (size == Type.Tensor.DYNAMIC) {
      require(!who.groups().isEmpty(), "with dynamic sizes, its replica_groups must be listed");
      int members = Math.max(who.groups().getFirst().size(), 1);
      size =
          grows
              ? Math.multiplyExact(sizes.get(dimension), members)
              : sizes.get(dimension) / members;
    }
    return resized(operand, Axes.splice(sizes, dimension, List.of(size)));
  }

  /** HLO's joins the parts along the dimension that it splits, so they are moved afterwards. */
  private static Instruction allToAll(OpSite op, Instruction operand) {
    Builder b = op.b();
    List<Long> sizes = sizesOf(operand);
    int split = op.fields().dimension("split_dimension");
    int concat = op.fields().dimension("concat_dimension");
    long count = op.fields().integer("split_count");
    Participants participants = participants(op);
    Instruction exchanged =
        b.make(
            Opcode.ALL_TO_ALL,
            List.of(operand),
            new Attributes.Collective(participants, List.of(split)));
    require(
        concat >= 0
            && concat < sizes.size()
            && count > 0
            && participants.groups().stream().allMatch(group -> group.size() == count),
        "concat_dimension must be within its rank, and split_count the size of a group");
    if (split == concat) {
      return exchanged;
    }
    List<Long> part = Axes.splice(sizes, split, List.of(sizes.get(split) / count));
    Instruction parts =
        b.reshape(exchanged, Axes.splice(sizes, split, List.of(count, part.get(split))));
    List<Integer> order = new ArrayList<>(Axes.except(sizes.size() + 1, List.of(split)));
    order.add(concat, split);
    return b.reshape(
        b.transpose(parts, List.copyOf(order)),
        Axes.splice(part, concat, List.of(Math.multiplyExact(part.get(concat), count))));
  }

  /** For a root that is chosen at run time, each member broadcasts in turn. */
  private static List<Instruction> broadcast(OpSite op) {
    Builder b = op.b();
    Participants all = participants(op);
    List<Instruction> roots = roots(op);
    boolean chosen = op.fields().flag("has_dynamic_root");
    require(
        !chosen || !all.groups().isEmpty(),
        "with a dynamic root, its replica_groups must be listed");
    List<Instruction> results = new ArrayList<>();
    for (Instruction root : roots) {
      List<Instruction> operand = List.of(op.operands().get(results.size()));
      Instruction result = broadcastFrom(b, 0, operand, all);
      for (int member = 1; chosen && member < all.groups().getFirst().size(); member++) {
        op.importer().effort().spend((long) all.groups().size() * all.groups().getFirst().size());
        Instruction sent = broadcastFrom(b, member, operand, all);
        result = b.select(b.compare(Direction.EQ, root, member), sent, result);
      }
      results.add(result);
    }
    return results;
  }

  private static Instruction broadcastFrom(
      Builder b, int member, List<Instruction> operand, Participants all) {
    List<List<Integer>> groups = all.groups().stream().<List<Integer>>map(ArrayList::new).toList();
    groups.forEach(group -> Collections.rotate(group, -member));
    Participants rotated = new Participants(groups, all.channel(), false);
    return b.make(
        Opcode.COLLECTIVE_BROADCAST, operand, new Attributes.Collective(rotated, List.of()));
  }

  /** An all-reduce whose result only the root keeps. The others get zeros. */
  private static List<Instruction> reduceToRoot(OpSite op) {
    Builder b = op.b();
    Participants written = participants(op);
    boolean acrossPartitions = written.channel().isPresent();
    if (acrossPartitions && op.importer().meshes().hasReplicas()) {
      throw unsupported("it cannot reduce across partitions in a module that has replicas as well");
    }
    List<Instruction> roots = roots(op);
    List<Instruction> sums =
        allReduce(
            op,
            op.operands().subList(0, roots.size()),
            new Participants(written.groups(), written.channel(), acrossPartitions),
            op.onlyComputation());
    Instruction id =
        b.make(acrossPartitions ? Opcode.PARTITION_ID : Opcode.REPLICA_ID, List.of(), NONE);
    Instruction place = placeInGroup(b, b.convert(id, ElementType.S32), written.groups());
    return Axes.range(sums.size()).stream()
        .map(
            i ->
                b.select(
                    b.compare(Direction.EQ, place, roots.get(i)),
                    sums.get(i),
                    b.zeros(sums.get(i).shape())))
        .toList();
  }

  private static Instruction placeInGroup(Builder b, Instruction id, List<List<Integer>> groups) {
    Instruction place = id;
    for (List<Integer> group : groups) {
      for (int i = 0; i < group.size(); i++) {
        place =
            b.select(
                b.compare(Direction.EQ, id, group.get(i)), b.scalar(ElementType.S32, i), place);
      }
    }
    return place;
  }

  /** For each operand that holds data, the place of its root in a group. */
  private static List<Instruction> roots(OpSite op) {
    int count = op.arrays().size();
    return op.fields().flag("has_dynamic_root")
        ? DynamicOps.entries(op.b(), op.operands().getLast(), count - 1, ElementType.S32)
        : nCopies(count, op.b().scalar(ElementType.S32, 0));
  }
}
