package dev.millrace.backend.cpu.loop;

import dev.millrace.backend.cpu.select.Place;
import dev.millrace.device.host.RawMemory;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntFunction;
import java.util.function.Supplier;

/** The operands that a kernel keeps to itself. They are numbered after those of its launch. */
final class Temporaries {
  private final int first;
  private final List<Long> offsets = new ArrayList<>();
  private long bytes;

  Temporaries(int first) {
    this.first = first;
  }

  /** Adds one, and returns its number. */
  int add(long size) {
    offsets.add(bytes);
    // The gap keeps equal positions in arrays of a round size from competing for one cache set.
    bytes += RawMemory.align(size) + 3L * RawMemory.ALIGNMENT;
    return first + offsets.size() - 1;
  }

  long bytes() {
    return bytes;
  }

  /** Where every operand is, given where the launch's are and where these begin. */
  IntFunction<Place> places(IntFunction<Place> launched, Supplier<Place> block) {
    return operand ->
        operand < first ? launched.apply(operand) : block.get().plus(offsets.get(operand - first));
  }
}
