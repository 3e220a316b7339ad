package dev.millrace.backend.cpu.machine;

import dev.millrace.backend.cpu.x86.Address;
import dev.millrace.backend.cpu.x86.Gpr;
import dev.millrace.backend.cpu.x86.Isa;
import java.util.ArrayDeque;
import java.util.Comparator;
import java.util.Deque;
import java.util.List;
import java.util.PriorityQueue;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Linear scan. Where registers run out, the interval that is worth least lives in memory from start
 * to end. Two registers of each file are kept back to bring such values in for one instruction.
 */
final class RegisterAllocation {
  /** The JVM promises native code 80 KiB of stack, and the math library needs some too. */
  private static final int MAX_FRAME_BYTES = 48 << 10;

  /** None of the first four holds an argument, so arguments reach them in any order. */
  private static final int[] GENERAL =
      Stream.of(
              Gpr.R8, Gpr.R9, Gpr.R10, Gpr.R11, Gpr.RBX, Gpr.RCX, Gpr.RSI, Gpr.RDI, Gpr.R12,
              Gpr.R13, Gpr.R14, Gpr.R15)
          .mapToInt(Gpr::number)
          .toArray();

  private RegisterAllocation() {}

  /** Gives each interval its place, and returns the size of the frame. */
  static int assign(List<LiveInterval> intervals, Isa isa, int reservedBytes) {
    int frameBytes = reservedBytes;
    for (RegisterType file : List.of(RegisterType.ZMM, RegisterType.GENERAL, RegisterType.MASK)) {
      List<LiveInterval> inFile =
          intervals.stream().filter(interval -> interval.register.type().file() == file).toList();
      scan(inFile, allocatable(file, isa));
      frameBytes = stack(inFile, Math.min(file.bytes(), isa.vectorBytes()), frameBytes);
    }
    if (frameBytes > MAX_FRAME_BYTES) {
      throw new FrameTooLargeException(MAX_FRAME_BYTES);
    }
    return frameBytes;
  }

  /** One of the two registers that are kept back. Only the first mask can mask a destination. */
  static int spare(RegisterType type, int which, Isa isa) {
    return switch (type) {
      case GENERAL -> (which == 0 ? Gpr.RAX : Gpr.RDX).number();
      case MASK -> which == 0 ? 7 : 0;
      case XMM, YMM, ZMM -> isa.vectorRegisters() - 1 - which;
    };
  }

  private static int[] allocatable(RegisterType file, Isa isa) {
    return switch (file) {
      case GENERAL -> GENERAL;
      case MASK -> IntStream.range(1, 7).toArray();
      case XMM, YMM, ZMM -> IntStream.range(0, isa.vectorRegisters() - 2).toArray();
    };
  }

  private static void scan(List<LiveInterval> intervals, int[] numbers) {
    @Nullable LiveInterval[] holders = new LiveInterval[32];
    for (LiveInterval interval : intervals) {
      int chosen = -1;
      double leastWorth = interval.worth();
      for (int number : numbers) {
        LiveInterval holder = holders[number];
        if (holder == null || holder.end < interval.start) {
          holders[number] = null;
          if (leastWorth >= 0
              || (interval.preferred != null && interval.preferred.physical == number)) {
            chosen = number;
            leastWorth = -1;
          }
        } else if (holder.worth() < leastWorth) {
          chosen = number;
          leastWorth = holder.worth();
        }
      }
      if (chosen >= 0) {
        LiveInterval evicted = holders[chosen];
        if (evicted != null) {
          evicted.physical = -1;
        }
        holders[chosen] = interval;
        interval.physical = chosen;
      }
    }
  }

  /** Finds memory for the intervals without a register, from {@code offset} up; returns the end. */
  private static int stack(List<LiveInterval> intervals, int slotBytes, int offset) {
    record Slot(Address address, int busyUntil) {}
    PriorityQueue<Slot> busy = new PriorityQueue<>(Comparator.comparingInt(Slot::busyUntil));
    Deque<Address> free = new ArrayDeque<>();
    int end = offset;
    for (LiveInterval interval : intervals) {
      if (interval.physical >= 0 || interval.constant != null) {
        interval.memory = interval.constant;
        continue;
      }
      while (!busy.isEmpty() && busy.peek().busyUntil() < interval.start) {
        free.push(busy.remove().address());
      }
      if (free.isEmpty()) {
        free.push(Address.at(Gpr.RSP, end));
        end += slotBytes;
      }
      Address address = free.pop();
      interval.memory = address;
      busy.add(new Slot(address, interval.end));
    }
    return end;
  }
}
