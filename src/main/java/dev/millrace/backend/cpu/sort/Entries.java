package dev.millrace.backend.cpu.sort;

import static dev.millrace.device.host.RawMemory.ALL;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.util.Objects;
import java.util.concurrent.BlockingDeque;
import java.util.concurrent.LinkedBlockingDeque;

/**
 * A bench of keys and the positions that they came from. They come and go in bulk, so that all work
 * on single keys is on plain arrays.
 */
final class Entries implements AutoCloseable {
  /** The most keys that are sorted at a time. */
  static final int MAX_KEYS = 1 << 15;

  /** Selecting is worth it when no more than one key in so many is kept. */
  private static final int SELECTIVITY = 8;

  private static final int SCANNED_KEYS = 1024;

  // Not one for each thread: any of a thousand request threads may sort, and a bench reaches 1 MiB.
  private static final BlockingDeque<Entries> IDLE =
      new LinkedBlockingDeque<>(2 * Runtime.getRuntime().availableProcessors());

  private final Argsort argsort = new Argsort();
  private int keyBytes;
  private long[] keys = {};
  private int[] positions = {};
  private int[] order = {};
  private long[] stagedLongs = {};
  private int[] stagedInts = {};

  private Entries() {}

  /** Lends a bench, with room for so many keys of a width. */
  static Entries open(int keyBytes, int capacity) {
    Entries entries = Objects.requireNonNullElseGet(IDLE.pollFirst(), Entries::new);
    entries.keyBytes = keyBytes;
    entries.reserve(capacity);
    return entries;
  }

  @Override
  public void close() {
    var _ = IDLE.offerFirst(this);
  }

  static boolean selects(int length, int keep) {
    return keep <= Math.min(length, MAX_KEYS) / SELECTIVITY;
  }

  /** Sorts adjacent rows, and writes the first positions of each. */
  void sortRows(long address, int rows, int length, int keep, long output) {
    readKeys(address, 0, rows * length);
    count(order, 0, rows * length);
    for (int row = 0; row < rows; row++) {
      int start = row * length;
      argsort.sort(keys, order, start, start + length);
      for (int place = 0; place < keep; place++) {
        stagedInts[row * keep + place] = order[start + place] - start;
      }
    }
    writeInts(output, rows * keep);
  }

  /** Puts the least {@code keep} keys of a piece of a row in order, ready to be written. */
  void sortPiece(long address, int firstPosition, int length, int keep) {
    int capacity = selects(length, keep) ? 2 * keep + 2 : length;
    reserve(capacity + SCANNED_KEYS);
    readKeys(address, 0, capacity);
    count(positions, firstPosition, capacity);
    sort(capacity);
    if (capacity < length) {
      select(address, firstPosition, length, keep, capacity);
    }
  }

  /** Reads keys and their positions to the given place. */
  void read(long keyAddress, long positionAddress, int at, int count) {
    readKeys(keyAddress, at, count);
    MemorySegment.copy(ALL, JAVA_INT_UNALIGNED, positionAddress, positions, at, count);
  }

  /** Orders two sorted runs that were read one after the other. */
  void merge(int middle, int end) {
    Argsort.merge(keys, order, middle, end);
  }

  void writeKeys(long address, int count) {
    if (keyBytes == Long.BYTES) {
      stageKeys(count);
      MemorySegment.copy(stagedLongs, 0, ALL, JAVA_LONG_UNALIGNED, address, count);
    } else {
      for (int i = 0; i < count; i++) {
        stagedInts[i] = (int) keys[order[i]];
      }
      writeInts(address, count);
    }
  }

  void writePositions(long address, int count) {
    stagePositions(count);
    writeInts(address, count);
  }

  /**
   * Collects the keys below the last one kept so far, and sorts again whenever room runs out. The
   * keys being scanned lie just past that room.
   */
  private void select(long address, int firstPosition, int length, int keep, int capacity) {
    int count = keepFirst(keep);
    for (int next = capacity; next < length; next += SCANNED_KEYS) {
      int scanned = Math.min(SCANNED_KEYS, length - next);
      int end = capacity + scanned;
      readKeys(address + (long) next * keyBytes, capacity, scanned);
      for (int i = firstBelow(keys[keep - 1], capacity, end);
          i < end;
          i = firstBelow(keys[keep - 1], i + 1, end)) {
        keys[count] = keys[i];
        positions[count++] = firstPosition + next + i - capacity;
        if (count == capacity) {
          sort(count);
          count = keepFirst(keep);
        }
      }
    }
    sort(count);
  }

  private int firstBelow(long threshold, int from, int to) {
    for (int i = from; i < to; i++) {
      if (keys[i] < threshold) {
        return i;
      }
    }
    return to;
  }

  /** Moves the first entries of the order to the front, and gives their number. */
  private int keepFirst(int count) {
    stageKeys(count);
    stagePositions(count);
    System.arraycopy(stagedLongs, 0, keys, 0, count);
    System.arraycopy(stagedInts, 0, positions, 0, count);
    return count;
  }

  private void sort(int count) {
    count(order, 0, count);
    argsort.sort(keys, order, 0, count);
  }

  private void stageKeys(int count) {
    for (int i = 0; i < count; i++) {
      stagedLongs[i] = keys[order[i]];
    }
  }

  private void stagePositions(int count) {
    for (int i = 0; i < count; i++) {
      stagedInts[i] = positions[order[i]];
    }
  }

  private void readKeys(long address, int at, int count) {
    if (keyBytes == Long.BYTES) {
      MemorySegment.copy(ALL, JAVA_LONG_UNALIGNED, address, keys, at, count);
    } else {
      MemorySegment.copy(ALL, JAVA_INT_UNALIGNED, address, stagedInts, at, count);
      for (int i = at; i < at + count; i++) {
        keys[i] = stagedInts[i];
      }
    }
  }

  private void writeInts(long address, int count) {
    MemorySegment.copy(stagedInts, 0, ALL, JAVA_INT_UNALIGNED, address, count);
  }

  private static void count(int[] array, int first, int count) {
    for (int i = 0; i < count; i++) {
      array[i] = first + i;
    }
  }

  private void reserve(int capacity) {
    if (keys.length < capacity) {
      keys = new long[capacity];
      positions = new int[capacity];
      order = new int[capacity];
      stagedLongs = new long[capacity];
      stagedInts = new int[capacity];
    }
  }
}
