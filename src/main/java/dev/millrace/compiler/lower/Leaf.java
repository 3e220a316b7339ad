package dev.millrace.compiler.lower;

import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayShape;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One array of a value, and the sides that it is on so far. This is where placement happens: a side
 * gets the array when something there first needs it.
 *
 * <p>The host gets it by partial declustering where it can. A cheap instruction whose inputs are on
 * the host is computed there again, from users back to producers, instead of being copied from the
 * device. Any task for that goes to the scope that owns the leaf, and so stays out of inner loops.
 */
final class Leaf {
  private static final int MAX_CLONED_INSTRUCTIONS = 64;
  private static final int MAX_CLONED_ELEMENTS = 16;

  private final Scope owner;
  private final ArrayShape shape;
  private final @Nullable Instruction producer;
  private @Nullable TaskBuffer device;
  private @Nullable TaskBuffer host;
  private @Nullable Supplier<TaskBuffer> hostTwin;
  private boolean madeOnHost;

  /** A leaf that is in no buffer yet. The producer, if given, has this leaf as its only one. */
  Leaf(Scope owner, ArrayShape shape, @Nullable Instruction producer) {
    this.owner = owner;
    this.shape = shape.withoutLayout();
    this.producer = producer;
  }

  /**
   * Whether the host may compute an instruction that the device also can. Never one with effects.
   */
  static boolean isCloneable(Instruction instruction) {
    Opcode opcode = instruction.opcode();
    boolean exact =
        switch (opcode) {
          case CONSTANT,
              RESHAPE,
              BROADCAST,
              SLICE,
              CONVERT,
              COMPARE,
              SELECT,
              CLAMP,
              ADD,
              SUBTRACT,
              MULTIPLY,
              DIVIDE,
              REMAINDER,
              NEGATE,
              ABS,
              SIGN,
              MINIMUM,
              MAXIMUM,
              AND,
              OR,
              XOR,
              NOT,
              SHIFT_LEFT,
              SHIFT_RIGHT_ARITHMETIC,
              SHIFT_RIGHT_LOGICAL ->
              true;
          default -> false;
        };
    // Both sides must get the same bits, or they could disagree on when a loop ends.
    return exact
        && instruction.shape() instanceof ArrayShape result
        && result.elementCount() <= MAX_CLONED_ELEMENTS
        && !result.type().isComplex();
  }

  Leaf in(TaskBuffer buffer) {
    if (buffer.isOnHost()) {
      host = buffer;
      madeOnHost = device == null;
    } else {
      device = buffer;
    }
    return this;
  }

  /** Lets the host carry its own copy of this piece of loop state, should it need one. */
  void offerHostTwin(Supplier<TaskBuffer> twin) {
    hostTwin = twin;
  }

  ArrayShape shape() {
    return shape;
  }

  TaskBuffer device() {
    if (device == null) {
      device =
          host != null && producer == null
              ? copy(host, TaskBuffer.onDevice(shape))
              : owner.compute(producer, shape);
    }
    return device;
  }

  /** For work that only the host can do. */
  TaskBuffer host() {
    TaskBuffer buffer = declustered();
    if (!madeOnHost && (producer == null || producer.opcode() != Opcode.CONSTANT)) {
      owner.noteHostInput(buffer);
    }
    return buffer;
  }

  /** For work that the host repeats, to save a copy. */
  TaskBuffer declustered() {
    if (host == null) {
      if (hostTwin != null) {
        host = hostTwin.get();
      } else if (producer != null
          && (producer.opcode() == Opcode.CONSTANT || isComputableOnHost())) {
        List<TaskBuffer> operands =
            producer.operands().stream().map(operand -> owner.leaf(operand).declustered()).toList();
        host = TaskBuffer.onHost(shape);
        owner.emit(new Task.Evaluate(producer, operands, List.of(host)));
      } else {
        host = copy(device(), TaskBuffer.onHost(shape));
      }
    }
    return host;
  }

  /** Whether the host can have this, within its owner's loop, without waiting for the device. */
  private boolean isComputableOnHost() {
    return remainingAfterCloning(owner, MAX_CLONED_INSTRUCTIONS) >= 0;
  }

  /** The budget left after the clones that this needs, or -1 if it needs a copy. */
  private int remainingAfterCloning(Scope user, int budget) {
    if (host != null || hostTwin != null || owner.loopDepth() < user.loopDepth()) {
      return budget;
    }
    if (producer == null || !isCloneable(producer)) {
      return -1;
    }
    int remaining = budget - 1;
    for (Instruction operand : producer.operands()) {
      remaining = remaining < 0 ? -1 : owner.leaf(operand).remainingAfterCloning(user, remaining);
    }
    return remaining;
  }

  private TaskBuffer copy(TaskBuffer from, TaskBuffer to) {
    owner.emit(new Task.Copy(from, to));
    return to;
  }
}
