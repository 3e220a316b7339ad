package dev.millrace.runtime;

import dev.millrace.hlo.Callback;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import java.util.ArrayList;
import java.util.List;

/** The first Python callbacks that a replica reached, with as much of their operands as fits. */
public final class CallbackLog {
  private static final int MAX_ENTRIES = 100;
  private static final int MAX_OPERANDS = 100;
  private static final long MAX_ELEMENTS = 1024;
  private static final long MAX_BYTES = 1 << 20;

  private final List<Entry> entries = new ArrayList<>();
  private long bytes;
  private long omitted;

  /** An operand that is too long is cut to a vector of its first elements. */
  public record Entry(Callback callback, List<Literal> operands) {}

  public List<Entry> entries() {
    return List.copyOf(entries);
  }

  /** How many more were reached. */
  public long omitted() {
    return omitted;
  }

  void add(Callback callback, List<ArrayLiteral> operands) {
    if (entries.size() < MAX_ENTRIES) {
      entries.add(
          new Entry(callback, operands.stream().limit(MAX_OPERANDS).map(this::keep).toList()));
    } else {
      omitted++;
    }
  }

  void clear() {
    entries.clear();
    bytes = 0;
    omitted = 0;
  }

  /** A copy, because the program goes on to use its memory. */
  private Literal keep(ArrayLiteral operand) {
    long room = Math.min(MAX_ELEMENTS, (MAX_BYTES - bytes) / operand.type().bytes());
    ArrayShape shape = operand.shape();
    ArrayLiteral kept =
        ArrayLiteral.allocate(
            shape.elementCount() <= room ? shape : ArrayShape.of(shape.type(), room));
    kept.data().copyFrom(operand.data().asSlice(0, kept.shape().byteSize()));
    bytes += kept.shape().byteSize();
    return kept;
  }
}
