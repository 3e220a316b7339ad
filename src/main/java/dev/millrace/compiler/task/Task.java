package dev.millrace.compiler.task;

import static java.util.stream.Collectors.toSet;

import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Operation;
import dev.millrace.hlo.Instruction;
import dev.millrace.tensor.ArrayShape;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;
import java.util.function.UnaryOperator;

/** What becomes one step of a plan. */
public sealed interface Task {
  /** The buffers that must be written before this runs. */
  List<TaskBuffer> reads();

  List<TaskBuffer> writes();

  default List<Block> blocks() {
    return List.of();
  }

  default Task mapBlocks(UnaryOperator<Block> rewrite) {
    return this;
  }

  /**
   * Whether it must run even if nothing reads what it writes, and keep its place among its like.
   */
  default boolean hasEffect() {
    return switch (this) {
      case Evaluate evaluate -> evaluate.instruction().hasEffect();
      case Infeed _, Outfeed _, Collective _ -> true;
      case Kernel _, Copy _ -> false;
      case While _, Conditional _ ->
          blocks().stream().anyMatch(block -> block.tasks().stream().anyMatch(Task::hasEffect));
    };
  }

  /** The buffers whose memory it can take over, if nothing reads them after it. */
  default List<TaskBuffer> overwrites() {
    return switch (this) {
      case Copy copy when !copy.involvesHost() -> List.of(copy.from());
      case While loop -> loop.state().stream().map(Carried::initial).toList();
      case Conditional conditional -> {
        Set<Long> sizes = conditional.writes().stream().map(TaskBuffer::bytes).collect(toSet());
        yield reads().stream().filter(buffer -> sizes.contains(buffer.bytes())).toList();
      }
      default -> List.of();
    };
  }

  /** Whether the host takes part in it. */
  default boolean involvesHost() {
    return switch (this) {
      case Evaluate _, Infeed _, Outfeed _, Collective _ -> true;
      case Kernel _ -> false;
      case Copy copy -> copy.from().isOnHost() || copy.to().isOnHost();
      case Conditional conditional when conditional.selector().isOnHost() -> true;
      case While _, Conditional _ ->
          blocks().stream()
              .anyMatch(
                  block ->
                      block.results().stream().anyMatch(TaskBuffer::isOnHost)
                          || block.tasks().stream().anyMatch(Task::involvesHost));
    };
  }

  /**
   * A launch.
   *
   * @param offsets the byte at which an operand starts in its buffer, by position, where not 0
   * @param updates for each buffer that it writes only in part, the buffer that holds the rest. The
   *     two get the same memory, so nothing else may read the second.
   * @param sources the instructions that it computes
   */
  record Kernel(
      Operation operation,
      List<TaskBuffer> operands,
      Map<Integer, Long> offsets,
      List<TaskBuffer> writes,
      Map<TaskBuffer, TaskBuffer> updates,
      List<Instruction> sources)
      implements Task {
    public static Kernel of(
        Operation operation,
        List<TaskBuffer> operands,
        List<TaskBuffer> writes,
        List<Instruction> sources) {
      return new Kernel(operation, operands, Map.of(), writes, Map.of(), sources);
    }

    public Kernel withOperation(Operation newOperation) {
      return new Kernel(newOperation, operands, offsets, writes, updates, sources);
    }

    public Kernel updating(Map<TaskBuffer, TaskBuffer> newUpdates) {
      return new Kernel(operation, operands, offsets, writes, newUpdates, sources);
    }

    @Override
    public List<TaskBuffer> reads() {
      List<TaskBuffer> reads = new ArrayList<>(operands);
      reads.removeAll(writes);
      for (TaskBuffer written : writes) {
        TaskBuffer rest = updates.get(written);
        if (rest != null) {
          reads.add(rest);
        }
      }
      return reads;
    }
  }

  /** A copy on either side, or between them. */
  record Copy(TaskBuffer from, TaskBuffer to) implements Task {
    @Override
    public List<TaskBuffer> reads() {
      return List.of(from);
    }

    @Override
    public List<TaskBuffer> writes() {
      return List.of(to);
    }

    /** The shape of what is copied. Only on the host is a buffer's shape sure to be the value's. */
    public ArrayShape shape() {
      return from.isOnHost() ? from.shape() : to.shape();
    }
  }

  /** An instruction that runs on the host. */
  record Evaluate(Instruction instruction, List<TaskBuffer> reads, List<TaskBuffer> writes)
      implements Task {}

  /** Takes a fed value. */
  record Infeed(Instruction instruction, List<TaskBuffer> writes) implements Task {
    @Override
    public List<TaskBuffer> reads() {
      return List.of();
    }
  }

  /** Sends a value out. */
  record Outfeed(Instruction instruction, List<TaskBuffer> reads) implements Task {
    @Override
    public List<TaskBuffer> writes() {
      return List.of();
    }
  }

  /**
   * A collective, with one result for each operand.
   *
   * @param folds for each operand if it reduces: a loop that folds operand 1 into operand 0
   * @param incoming the scratch buffer that is operand 1 of each fold
   */
  record Collective(
      Instruction instruction,
      List<TaskBuffer> reads,
      List<TaskBuffer> outputs,
      List<Loop> folds,
      List<TaskBuffer> incoming)
      implements Task {
    @Override
    public List<TaskBuffer> writes() {
      List<TaskBuffer> writes = new ArrayList<>(outputs);
      writes.addAll(incoming);
      return writes;
    }
  }

  /** One array of a loop's state: before the loop, at the start of a step, and after the loop. */
  record Carried(TaskBuffer initial, TaskBuffer current, TaskBuffer last) {}

  /**
   * A loop. The body's results are the next state. The condition's one result is the predicate,
   * unless the trip count is known: then the condition is empty.
   */
  record While(List<Carried> state, OptionalLong trips, Block condition, Block body)
      implements Task {
    @Override
    public List<TaskBuffer> reads() {
      Set<TaskBuffer> reads = new LinkedHashSet<>(condition.captured());
      reads.addAll(body.captured());
      for (Carried carried : state) {
        reads.remove(carried.current());
        reads.add(carried.initial());
      }
      return List.copyOf(reads);
    }

    @Override
    public List<TaskBuffer> writes() {
      return state.stream().map(Carried::last).toList();
    }

    @Override
    public List<Block> blocks() {
      return List.of(condition, body);
    }

    @Override
    public While mapBlocks(UnaryOperator<Block> rewrite) {
      return new While(state, trips, rewrite.apply(condition), rewrite.apply(body));
    }
  }

  /** A choice by an {@code s32}. The results of the branch that runs become what this writes. */
  record Conditional(TaskBuffer selector, List<Block> blocks, List<TaskBuffer> writes)
      implements Task {
    @Override
    public List<TaskBuffer> reads() {
      Set<TaskBuffer> reads = new LinkedHashSet<>(List.of(selector));
      blocks.forEach(branch -> reads.addAll(branch.captured()));
      return List.copyOf(reads);
    }

    @Override
    public Conditional mapBlocks(UnaryOperator<Block> rewrite) {
      return new Conditional(selector, blocks.stream().map(rewrite).toList(), writes);
    }
  }
}
