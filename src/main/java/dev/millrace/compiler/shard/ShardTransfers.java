package dev.millrace.compiler.shard;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.DevicePosition;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Route;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.Shape;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * {@code send} and {@code recv} between the devices of a {@code shard_map}, matched while it is
 * unrolled: a {@code recv-done} is the value of the oldest send on its route.
 */
final class ShardTransfers {
  private final int devices;
  private final Map<Route, Deque<Instruction>> sent = new LinkedHashMap<>();

  ShardTransfers(int devices) {
    this.devices = devices;
  }

  static boolean concerns(Opcode opcode) {
    return switch (opcode) {
      case SEND, SEND_DONE, RECV, RECV_DONE -> true;
      default -> false;
    };
  }

  /** What one of the four opcodes gives a device. */
  Instruction on(int device, Instruction original, List<Instruction> operands, Builder builder) {
    DevicePosition position = DevicePosition.ofDevice(device, 1, devices);
    Instruction first = operands.getFirst();
    return switch (original.opcode()) {
      case SEND -> {
        position.route(original).ifPresent(route -> queue(route).add(first));
        yield builder.tuple(
            List.of(first, builder.zeros(Attributes.Channel.CONTEXT), operands.getLast()));
      }
      case SEND_DONE -> builder.element(first, 2);
      case RECV -> builder.zeros(original.shape());
      default -> {
        if (original.operand(0).opcode() != Opcode.RECV) {
          throw ShardUnrolling.unsupported(original, "its operand is not the recv itself");
        }
        Instruction none = builder.element(first, 0);
        Instruction value =
            position
                .route(original.operand(0))
                .map(route -> oldest(route, original, none.shape()))
                .orElse(none);
        yield builder.tuple(List.of(value, builder.element(first, 2)));
      }
    };
  }

  /** At the end of a loop's part, a branch or the module, which no value may outlast. */
  void checkAllReceived(Instruction root) {
    if (sent.values().stream().anyMatch(queue -> !queue.isEmpty())) {
      throw ShardUnrolling.unsupported(
          root, "its computation sends a value that it does not receive");
    }
  }

  private Instruction oldest(Route route, Instruction done, Shape shape) {
    Instruction value = queue(route).poll();
    if (value == null || !value.shape().matches(shape)) {
      throw ShardUnrolling.unsupported(
          done, "no send of its shape comes before it in its computation");
    }
    return value;
  }

  private Deque<Instruction> queue(Route route) {
    return sent.computeIfAbsent(route, _ -> new ArrayDeque<>());
  }
}
