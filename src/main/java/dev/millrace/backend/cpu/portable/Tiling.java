package dev.millrace.backend.cpu.portable;

import java.util.BitSet;
import java.util.List;

/**
 * Cuts a range of axes into tiles, in row-major order. A tile spans the innermost axes whole and a
 * stretch of the next one out, so every tile has the same shape, or is the start of that shape.
 */
final class Tiling {
  private static final int MIN_ROW_LANES = 320;

  private final long[] extents;
  private final int first;
  private final int end;

  /** The axis of which a tile has a stretch; {@code end} if a tile is one point. */
  private final int cut;

  private final int stretch;
  private final int innerLanes;
  private final long stretches;

  /**
   * Tiles the axes from {@code first} up to {@code end}, with lanes along those from {@code wide}.
   */
  Tiling(List<Long> allExtents, int first, int wide, int end) {
    this(allExtents, first, wide, end, mostLanes(wide < end ? allExtents.get(end - 1) : 1));
  }

  Tiling(List<Long> allExtents, int first, int wide, int end, long mostLanes) {
    this.extents = allExtents.stream().mapToLong(Long::longValue).toArray();
    this.first = first;
    this.end = end;
    int axis = wide < end ? end - 1 : end;
    long lanes = 1;
    while (axis > wide && extents[axis] <= mostLanes / lanes) {
      lanes *= extents[axis--];
    }
    this.cut = axis;
    this.innerLanes = (int) lanes;
    this.stretch = cut == end ? 1 : (int) Math.min(extents[cut], mostLanes / lanes);
    this.stretches = cut == end ? 1 : Math.ceilDiv(extents[cut], stretch);
  }

  /** A long row is a tile by itself: what is the same along it then needs no lanes. */
  static long mostLanes(long row) {
    return row >= MIN_ROW_LANES ? Math.min(row, TileFrame.LANES) : TileFrame.LANES;
  }

  long tiles() {
    long tiles = stretches;
    for (int axis = first; axis < cut; axis++) {
      tiles *= extents[axis];
    }
    return tiles;
  }

  /** The lanes of a full tile. */
  int lanes() {
    return stretch * innerLanes;
  }

  /** The lanes that one step along an axis takes; 0 if the lanes do not run along it. */
  int laneStride(int axis) {
    if (span(axis) == 1) {
      return 0;
    }
    int stride = 1;
    for (int inner = axis + 1; inner < end; inner++) {
      stride *= span(inner);
    }
    return stride;
  }

  /** How many coordinates of an axis a full tile has. */
  int span(int axis) {
    return axis < cut || axis >= end ? 1 : axis == cut ? stretch : (int) extents[axis];
  }

  /** Whether each tile spans all of an axis. Axis 0 never counts, since a row group moves it. */
  boolean isAlikeInAllTiles(int axis) {
    return axis > cut && axis < end;
  }

  int rank() {
    return extents.length;
  }

  /** Whether any of the axes varies within a tile. */
  boolean varies(BitSet axes) {
    return axes.stream().anyMatch(axis -> span(axis) > 1);
  }

  /** Moves to a tile and gives its lanes. */
  int seek(long tile, long[] position) {
    long outer = tile / stretches;
    int lanes = 1;
    if (cut < end) {
      position[cut] = (tile - outer * stretches) * stretch;
      lanes = (int) Math.min(stretch, extents[cut] - position[cut]) * innerLanes;
      for (int axis = cut + 1; axis < end; axis++) {
        position[axis] = 0;
      }
    }
    for (int axis = cut - 1; axis > first; axis--) {
      position[axis] = outer % extents[axis];
      outer /= extents[axis];
    }
    if (cut > first) {
      position[first] = outer;
    }
    return lanes;
  }
}
