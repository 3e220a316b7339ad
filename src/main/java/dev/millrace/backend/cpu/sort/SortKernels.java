package dev.millrace.backend.cpu.sort;

import dev.millrace.backend.cpu.task.CpuKernel;
import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.task.Phase;
import dev.millrace.backend.cpu.x86.CodeUnit;
import dev.millrace.backend.cpu.x86.NativeFunction;
import dev.millrace.compiler.kernel.Sort;
import dev.millrace.compiler.kernel.ValueType;
import org.jspecify.annotations.Nullable;

/** Makes the kernel of a {@link Sort}. */
public final class SortKernels {
  /** Selecting needs no cache for its keys, so its pieces only have to give all threads work. */
  private static final int MAX_SCANNED_KEYS = 1 << 17;

  /** Short rows are read and written together, about so many keys at a time. */
  private static final int BATCH_KEYS = 1024;

  /** Up to this length, a network sorts a whole row faster than a few keys are selected from it. */
  private static final int MAX_SORTED_TO_SELECT = 512;

  private static final double NANOS_PER_NETWORK_KEY = 3;
  private static final double NANOS_PER_SORTED_KEY = 10;
  private static final double NANOS_PER_SCANNED_KEY = 1;

  private SortKernels() {}

  /** The kernel, with machine code in {@code unit} if there is one and the rows suit it. */
  public static CpuKernel of(Sort sort, @Nullable CodeUnit unit) {
    boolean selects = Entries.selects(sort.length(), sort.keep());
    if (unit != null
        && sort.keyType() == ValueType.I32
        && sort.rows() >= NetworkCode.rows(unit.isa())
        && sort.length() <= (selects ? MAX_SORTED_TO_SELECT : NetworkCode.MAX_KEYS)) {
      return network(sort, unit);
    }
    int pieceLength = selects ? MAX_SCANNED_KEYS : Entries.MAX_KEYS;
    double nanos =
        (selects ? NANOS_PER_SCANNED_KEY : NANOS_PER_SORTED_KEY) * sort.rows() * sort.length();
    if (sort.length() > pieceLength) {
      return new LongRows(sort, pieceLength).kernel(nanos);
    }
    Phase.Task task =
        selects
            ? (operands, from, to, _) -> selectInRows(sort, operands, from, to)
            : (operands, from, to, _) -> sortRows(sort, operands, from, to);
    return CpuKernel.of(new Phase(sort.rows(), nanos, 0, task));
  }

  static int keyBytes(Sort sort) {
    return sort.keyType().bits() / Byte.SIZE;
  }

  static long input(Sort sort, Operands operands, long row) {
    return operands.address(0) + row * sort.length() * keyBytes(sort);
  }

  static long output(Sort sort, Operands operands, long row) {
    return operands.address(1) + row * sort.keep() * Integer.BYTES;
  }

  /** The last unit also takes the rows left over, by sorting some of its own a second time. */
  private static CpuKernel network(Sort sort, CodeUnit unit) {
    NativeFunction network =
        unit.function(code -> new NetworkCode(code, sort.length(), sort.keep()).emit());
    int rows = NetworkCode.rows(unit.isa());
    long units = sort.rows() / rows;
    return CpuKernel.of(
        new Phase(
            units,
            NANOS_PER_NETWORK_KEY * sort.rows() * sort.length(),
            NetworkCode.scratchBytes(unit.isa(), sort.length()),
            (operands, from, to, scratch) -> {
              long end = to == units ? sort.rows() : to * rows;
              for (long next = from * rows; next < end; next += rows) {
                long row = Math.min(next, end - rows);
                network.call(
                    input(sort, operands, row), output(sort, operands, row), scratch.address(), 0);
              }
            }));
  }

  private static void sortRows(Sort sort, Operands operands, long from, long to) {
    int batch = Math.max(1, BATCH_KEYS / sort.length());
    try (Entries entries = Entries.open(keyBytes(sort), batch * sort.length())) {
      for (long row = from; row < to; row += batch) {
        int rows = (int) Math.min(batch, to - row);
        entries.sortRows(
            input(sort, operands, row),
            rows,
            sort.length(),
            sort.keep(),
            output(sort, operands, row));
      }
    }
  }

  private static void selectInRows(Sort sort, Operands operands, long from, long to) {
    try (Entries entries = Entries.open(keyBytes(sort), 0)) {
      for (long row = from; row < to; row++) {
        entries.sortPiece(input(sort, operands, row), 0, sort.length(), sort.keep());
        entries.writePositions(output(sort, operands, row), sort.keep());
      }
    }
  }
}
