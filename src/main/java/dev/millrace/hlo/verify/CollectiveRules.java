package dev.millrace.hlo.verify;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Participants;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;

/**
 * Rules for collectives. Where the size of a group depends on the number of replicas, only an
 * execution can hold it against the shapes.
 */
final class CollectiveRules {
  private CollectiveRules() {}

  static Shape infer(ShapeQuery op) {
    return switch (op.opcode()) {
      case ALL_GATHER -> allGather(op, op.result());
      case ALL_GATHER_START ->
          TupleShape.of(
              ShapeQuery.oneOrTuple(arrays(op)), allGather(op, op.resultElements(2).get(1)));
      case ALL_GATHER_DONE -> ControlRules.finished(op, 1, Opcode.ALL_GATHER_START);
      case ALL_REDUCE, ALL_REDUCE_START -> {
        op.expectLength("dimensions", reduction(op).dimensions(), 0);
        yield ShapeQuery.oneOrTuple(arrays(op));
      }
      case ALL_REDUCE_DONE -> ControlRules.pending(op, Opcode.ALL_REDUCE_START);
      case REDUCE_SCATTER -> {
        Attributes.CollectiveReduce reduce = reduction(op);
        yield rescaled(op, reduce.participants(), reduce.dimensions(), op.result());
      }
      case ALL_TO_ALL -> allToAll(op);
      case COLLECTIVE_BROADCAST -> {
        op.expectLength("dimensions", collective(op).dimensions(), 0);
        yield ShapeQuery.oneOrTuple(arrays(op));
      }
      case COLLECTIVE_PERMUTE -> permute(op);
      case COLLECTIVE_PERMUTE_START -> {
        Shape value = permute(op);
        yield ControlRules.started(op, value, value);
      }
      case COLLECTIVE_PERMUTE_DONE -> ControlRules.finished(op, 1, Opcode.COLLECTIVE_PERMUTE_START);
      default -> throw ShapeInference.noRule(op);
    };
  }

  private static List<ArrayShape> arrays(ShapeQuery op) {
    return IntStream.range(0, Math.max(op.count(), 1)).mapToObj(op::array).toList();
  }

  private static Attributes.Collective collective(ShapeQuery op) {
    Attributes.Collective collective = op.attributes(Attributes.Collective.class);
    expectGroups(op, collective.participants());
    return collective;
  }

  private static Attributes.CollectiveReduce reduction(ShapeQuery op) {
    Attributes.CollectiveReduce reduce = op.attributes(Attributes.CollectiveReduce.class);
    expectGroups(op, reduce.participants());
    for (ArrayShape operand : arrays(op)) {
      ReductionRules.expectReducer(op, reduce.reducer(), List.of(operand));
    }
    return reduce;
  }

  private static void expectGroups(ShapeQuery op, Participants participants) {
    op.require(
        !participants.useGlobalDeviceIds() || participants.channel().isPresent(),
        "use_global_device_ids needs a channel_id");
    op.require(!participants.groups().contains(List.of()), "a replica group cannot be empty");
    expectDistinct(
        op, "replica_groups", participants.groups().stream().flatMap(List::stream).toList());
  }

  private static void expectDistinct(ShapeQuery op, String what, List<Integer> ids) {
    Set<Integer> seen = new HashSet<>();
    for (int id : ids) {
      op.require(id >= 0, "id %d in %s is negative", id, what);
      op.require(seen.add(id), "id %d is in %s twice", id, what);
    }
  }

  private static Shape allGather(ShapeQuery op, Shape declared) {
    Attributes.Collective gather = collective(op);
    return rescaled(op, gather.participants(), gather.dimensions(), declared);
  }

  /** The operands with one dimension multiplied, or for a reduce-scatter divided, by one factor. */
  private static Shape rescaled(
      ShapeQuery op, Participants participants, List<Integer> dimensions, Shape declared) {
    op.expectLength("dimensions", dimensions, 1);
    int dimension = dimensions.getFirst();
    List<ArrayShape> operands = arrays(op);
    List<ArrayShape> leaves = declared.leaves();
    op.expectLength("its shape", leaves, operands.size());
    // Here each listed replica brings all of its partitions along.
    boolean withPartitions =
        participants.channel().isPresent() && !participants.useGlobalDeviceIds();
    long listed = groupSize(op, participants);
    long factor = withPartitions ? 0 : listed;
    List<ArrayShape> results = new ArrayList<>();
    for (int i = 0; i < operands.size(); i++) {
      ArrayShape operand = operands.get(i);
      op.expectDimension("dimensions", dimension, Math.min(operand.rank(), leaves.get(i).rank()));
      long before = operand.dimension(dimension);
      long after = leaves.get(i).dimension(dimension);
      long part = op.opcode() == Opcode.REDUCE_SCATTER ? after : before;
      long whole = op.opcode() == Opcode.REDUCE_SCATTER ? before : after;
      factor = factor == 0 && part > 0 ? Math.max(whole / part, 1) : factor;
      op.require(
          whole == Math.multiplyExact(part, factor) && factor % Math.max(listed, 1) == 0,
          "a size of %d is not one part of %d from each member of a group",
          whole,
          part);
      results.add(MovementRules.resized(operand, dimension, after));
    }
    return ShapeQuery.oneOrTuple(results);
  }

  private static Shape allToAll(ShapeQuery op) {
    Attributes.Collective exchange = collective(op);
    int members = groupSize(op, exchange.participants());
    if (exchange.dimensions().isEmpty()) {
      op.arity(members == 0 ? op.count() : members);
      ArrayShape first = op.array(0);
      IntStream.range(1, op.count()).forEach(i -> op.expectOperand(i, first));
      return new TupleShape(op.shapes());
    }
    ArrayShape operand = op.onlyArray();
    op.expectLength("dimensions", exchange.dimensions(), 1);
    op.expectDimensions("dimensions", operand.rank(), exchange.dimensions());
    long size = operand.dimension(exchange.dimensions().getFirst());
    op.require(
        size % Math.max(members, 1) == 0, "a size of %d does not split %d ways", size, members);
    return operand;
  }

  /** The size that all groups must share, or 0 when none are listed. */
  private static int groupSize(ShapeQuery op, Participants participants) {
    List<Integer> sizes = participants.groups().stream().map(List::size).distinct().toList();
    op.require(sizes.size() <= 1, "its replica groups must be of one size, not %s", sizes);
    return sizes.isEmpty() ? 0 : sizes.getFirst();
  }

  private static Shape permute(ShapeQuery op) {
    expectOneToOne(op, op.attributes(Attributes.CollectivePermute.class).pairs());
    return ShapeQuery.oneOrTuple(arrays(op));
  }

  static void expectOneToOne(ShapeQuery op, List<Attributes.CollectivePermute.Pair> pairs) {
    expectDistinct(op, "the sources", pairs.stream().map(pair -> pair.source()).toList());
    expectDistinct(op, "the targets", pairs.stream().map(pair -> pair.target()).toList());
  }
}
