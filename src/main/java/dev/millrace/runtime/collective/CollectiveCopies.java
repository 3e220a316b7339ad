package dev.millrace.runtime.collective;

import dev.millrace.compiler.plan.Slot;
import dev.millrace.compiler.plan.Step;
import dev.millrace.device.ByteRange;
import dev.millrace.device.Event;
import dev.millrace.device.Stream;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.DevicePosition;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Instruction;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import java.util.List;
import java.util.OptionalInt;
import java.util.function.Function;
import java.util.function.IntConsumer;

/**
 * Collectives as peer copies between compute streams, ordered by events. The last member to arrive
 * queues the work on every member's stream, so the host threads meet once and no device is drained.
 *
 * <p>A reduction folds the members' values in the order of the group. An all-reduce folds each
 * operand on one member only and copies the result to the rest: that takes 2N copies in place of
 * N², and gives every replica the same bits. Its operands are dealt out among the members.
 */
public final class CollectiveCopies {
  private final List<Member> members;
  private final Instruction collective;
  private final int operandCount;

  /**
   * One replica's part in a collective.
   *
   * @param memory where a slot of its plan lies
   * @param fold queues the combination of an operand's incoming value into its output
   */
  public record Member(
      Step.Collective step,
      DevicePosition position,
      Stream stream,
      Function<Slot, ByteRange> memory,
      IntConsumer fold) {
    ByteRange input(int operand) {
      return memory.apply(step.transfers().get(operand).input());
    }

    ByteRange output(int operand) {
      return memory.apply(step.transfers().get(operand).output());
    }

    ByteRange incoming(int operand) {
      return memory.apply(step.transfers().get(operand).incoming());
    }
  }

  private CollectiveCopies(List<Member> members) {
    this.members = members;
    collective = members.getFirst().step().instruction();
    operandCount = members.getFirst().step().transfers().size();
  }

  /** Refuses a collective whose groups or shapes do not fit the execution that it is part of. */
  public static void check(Instruction collective, DevicePosition position) {
    int size = position.group(collective).size();
    List<ArrayShape> inputs =
        collective.operands().stream().flatMap(it -> it.shape().leaves().stream()).toList();
    List<ArrayShape> leaves = collective.shape().leaves();
    List<ArrayShape> outputs = leaves.subList(leaves.size() - inputs.size(), leaves.size());
    boolean fits =
        switch (collective.opcode()) {
          case ALL_GATHER, ALL_GATHER_START -> isMultiple(outputs, inputs, size);
          case REDUCE_SCATTER -> isMultiple(inputs, outputs, size);
          case ALL_TO_ALL ->
              splitDimensions(collective).isEmpty()
                  ? inputs.size() == size
                  : inputs.getFirst().dimension(splitDimensions(collective).getFirst()) % size == 0;
          case COLLECTIVE_PERMUTE, COLLECTIVE_PERMUTE_START ->
              position.source(collective).orElse(0) < size;
          default -> true;
        };
    if (!fits) {
      throw new HloException(
          Fault.INVALID_ARGUMENT,
          collective,
          "operands %s and result %s do not fit a group of %d; check the number of replicas"
              .formatted(inputs, outputs, size));
    }
  }

  /** Queues the work on the streams of a whole group. */
  public static void queue(List<Member> members) {
    new CollectiveCopies(members).queue();
  }

  private static boolean isMultiple(List<ArrayShape> wholes, List<ArrayShape> parts, int count) {
    for (int i = 0; i < wholes.size(); i++) {
      if (wholes.get(i).elementCount() != parts.get(i).elementCount() * count) {
        return false;
      }
    }
    return true;
  }

  private static List<Integer> splitDimensions(Instruction allToAll) {
    return allToAll.attributes(Attributes.Collective.class).dimensions();
  }

  private void queue() {
    barrier();
    switch (collective.opcode()) {
      case ALL_REDUCE, ALL_REDUCE_START -> allReduce();
      case REDUCE_SCATTER -> forEachOutput(this::reduceScatter);
      case ALL_GATHER, ALL_GATHER_START -> forEachOutput(this::allGather);
      case ALL_TO_ALL -> forEachOutput(this::allToAll);
      case COLLECTIVE_PERMUTE, COLLECTIVE_PERMUTE_START, COLLECTIVE_BROADCAST ->
          forEachOutput(this::receive);
      default -> throw new IllegalStateException(collective + " is not a collective");
    }
    // Nobody may overwrite what another has yet to read.
    barrier();
  }

  private interface Filler {
    void fill(int rank, int operand);
  }

  private void forEachOutput(Filler filler) {
    for (int rank = 0; rank < members.size(); rank++) {
      for (int operand = 0; operand < operandCount; operand++) {
        filler.fill(rank, operand);
      }
    }
  }

  private void allReduce() {
    for (int operand = 0; operand < operandCount; operand++) {
      int which = operand;
      fold(members.get(operand % members.size()), operand, member -> member.input(which));
    }
    barrier();
    forEachOutput(
        (rank, operand) -> {
          int root = operand % members.size();
          if (rank != root) {
            Member self = members.get(rank);
            self.output(operand).copyFrom(members.get(root).output(operand), self.stream());
          }
        });
  }

  private void reduceScatter(int rank, int operand) {
    fold(members.get(rank), operand, member -> member.input(operand).piece(rank, members.size()));
  }

  private void fold(Member self, int operand, Function<Member, ByteRange> valueOf) {
    self.output(operand).copyFrom(valueOf.apply(members.getFirst()), self.stream());
    for (Member other : members.subList(1, members.size())) {
      self.incoming(operand).copyFrom(valueOf.apply(other), self.stream());
      self.fold().accept(operand);
    }
  }

  private void allGather(int rank, int operand) {
    Member self = members.get(rank);
    for (int other = 0; other < members.size(); other++) {
      self.output(operand)
          .piece(other, members.size())
          .copyFrom(members.get(other).input(operand), self.stream());
    }
  }

  private void allToAll(int rank, int operand) {
    Member self = members.get(rank);
    if (splitDimensions(collective).isEmpty()) {
      self.output(operand).copyFrom(members.get(operand).input(rank), self.stream());
      return;
    }
    for (int other = 0; other < members.size(); other++) {
      self.output(operand)
          .piece(other, members.size())
          .copyFrom(members.get(other).input(operand).piece(rank, members.size()), self.stream());
    }
  }

  private void receive(int rank, int operand) {
    Member self = members.get(rank);
    ByteRange output = self.output(operand);
    OptionalInt source = self.position().source(collective);
    if (source.isPresent()) {
      output.copyFrom(members.get(source.getAsInt()).input(operand), self.stream());
    } else {
      self.stream().clear(output.buffer(), output.offset(), output.bytes());
    }
  }

  /** Holds the later work of each stream until the earlier work of all has finished. */
  private void barrier() {
    Stream hub = members.getFirst().stream();
    List<Member> others = members.subList(1, members.size());
    for (Member other : others) {
      try (Event arrived = other.stream().record()) {
        hub.waitFor(arrived);
      }
    }
    if (!others.isEmpty()) {
      try (Event complete = hub.record()) {
        others.forEach(other -> other.stream().waitFor(complete));
      }
    }
  }
}
