package dev.millrace.backend.cpu.sort;

import static dev.millrace.device.host.RawMemory.ALL;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.millrace.backend.cpu.task.CpuKernel;
import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.task.Phase;
import dev.millrace.backend.cpu.task.Scratch;
import dev.millrace.compiler.kernel.Sort;
import dev.millrace.device.host.RawMemory;
import java.util.ArrayList;
import java.util.List;

/**
 * Sorts pieces of each row into runs, and merges those in pairs, level by level. Every merge is cut
 * into blocks of its output, so all threads have work up to the last. No run grows past {@code
 * keep}. The workspace has two halves of keys and positions, which the levels take in turn.
 */
final class LongRows {
  private static final int BLOCK = 1 << 11;
  private static final double NANOS_PER_MERGED_KEY = 3;

  private final Sort sort;
  private final int keyBytes;
  private final int pieceLength;
  private final int levels;

  /** The entries that each half of the workspace has for one row. */
  private final long rowEntries;

  LongRows(Sort sort, int pieceLength) {
    this.sort = sort;
    this.keyBytes = SortKernels.keyBytes(sort);
    this.pieceLength = pieceLength;
    this.levels = Long.SIZE - Long.numberOfLeadingZeros(runs(0) - 1);
    long entries = 0;
    for (int level = 0; level < levels; level++) {
      entries =
          Math.max(
              entries, (runs(level) - 1) * runLength(level, 0) + runLength(level, runs(level) - 1));
    }
    this.rowEntries = entries;
  }

  CpuKernel kernel(double pieceNanos) {
    List<Phase> phases = new ArrayList<>();
    phases.add(new Phase(sort.rows() * runs(0), pieceNanos, 0, this::sortPieces));
    for (int l = 1; l <= levels; l++) {
      int level = l;
      long blocksPerRun = Math.ceilDiv(runLength(level, 0), BLOCK);
      long runs = sort.rows() * runs(level);
      phases.add(
          new Phase(
              runs * blocksPerRun,
              NANOS_PER_MERGED_KEY * runs * runLength(level, 0),
              0,
              (operands, from, to, _) -> {
                for (long unit = from; unit < to; unit++) {
                  merge(operands, level, unit / blocksPerRun, (int) (unit % blocksPerRun) * BLOCK);
                }
              }));
    }
    return new CpuKernel(phases, Math.min(levels, 2) * halfBytes());
  }

  private void sortPieces(Operands operands, long from, long to, Scratch scratch) {
    try (Entries entries = Entries.open(keyBytes, 0)) {
      for (long unit = from; unit < to; unit++) {
        long row = unit / runs(0);
        long run = unit % runs(0);
        int start = (int) (run * pieceLength);
        int kept = runLength(0, run);
        long piece = SortKernels.input(sort, operands, row) + (long) start * keyBytes;
        entries.sortPiece(piece, start, Math.min(pieceLength, sort.length() - start), kept);
        write(entries, operands, 0, entry(0, row, run), kept);
      }
    }
  }

  /** Writes one block of a run, counted over all rows, from two runs of the level below. */
  private void merge(Operands operands, int level, long runOfAll, int from) {
    long row = runOfAll / runs(level);
    long run = runOfAll % runs(level);
    int to = (int) Math.min((long) from + BLOCK, runLength(level, run));
    if (from >= to) {
      return;
    }
    // The right run, if there is one, directly follows the left.
    long source = entry(level - 1, row, 2 * run);
    long sourceKeys = keysAt(operands, level - 1, source);
    long middle = runLength(level - 1, 2 * run);
    long end = middle + runLength(level - 1, 2 * run + 1);
    long left = takenFromLeft(sourceKeys, middle, end, from);
    int lefts = (int) (takenFromLeft(sourceKeys, middle, end, to) - left);
    int count = to - from;
    try (Entries entries = Entries.open(keyBytes, BLOCK)) {
      read(entries, operands, level - 1, source + left, 0, lefts);
      read(entries, operands, level - 1, source + middle + from - left, lefts, count - lefts);
      entries.merge(lefts, count);
      if (level == levels) {
        entries.writePositions(
            SortKernels.output(sort, operands, row) + (long) from * Integer.BYTES, count);
      } else {
        write(entries, operands, level, entry(level, row, run) + from, count);
      }
    }
  }

  private void read(Entries entries, Operands operands, int level, long entry, int at, int count) {
    entries.read(keysAt(operands, level, entry), positionsAt(operands, level, entry), at, count);
  }

  private void write(Entries entries, Operands operands, int level, long entry, int count) {
    entries.writeKeys(keysAt(operands, level, entry), count);
    entries.writePositions(positionsAt(operands, level, entry), count);
  }

  /** How many of a merge's first {@code count} outputs the left run gives. It wins ties. */
  private long takenFromLeft(long runKeys, long middle, long end, long count) {
    long low = Math.max(0, count - (end - middle));
    long high = Math.min(count, middle);
    while (low < high) {
      long left = (low + high) / 2;
      if (key(runKeys, left) <= key(runKeys, middle + count - left - 1)) {
        low = left + 1;
      } else {
        high = left;
      }
    }
    return low;
  }

  private long key(long array, long index) {
    long address = array + index * keyBytes;
    return keyBytes == Long.BYTES
        ? ALL.get(JAVA_LONG_UNALIGNED, address)
        : ALL.get(JAVA_INT_UNALIGNED, address);
  }

  private long runs(int level) {
    return Math.ceilDiv(sort.length(), (long) pieceLength << level);
  }

  private int runLength(int level, long run) {
    long covered = (long) pieceLength << level;
    return Math.clamp(Math.min(covered, sort.length() - run * covered), 0, sort.keep());
  }

  private long entry(int level, long row, long run) {
    return row * rowEntries + run * runLength(level, 0);
  }

  private long keysAt(Operands operands, int level, long entry) {
    return operands.workspace() + level % 2 * halfBytes() + entry * keyBytes;
  }

  private long positionsAt(Operands operands, int level, long entry) {
    return keysAt(operands, level, sort.rows() * rowEntries) + entry * Integer.BYTES;
  }

  private long halfBytes() {
    return RawMemory.align(sort.rows() * rowEntries * (keyBytes + Integer.BYTES));
  }
}
