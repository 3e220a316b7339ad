package dev.millrace.compiler.kernel;

import java.util.ArrayList;
import java.util.List;

/** Changes a loop's axes without changing its points or their row-major order. */
public final class LoopAxes {
  private static final int MAX_AXES = 12;

  private LoopAxes() {}

  /** The fewest axes that need the fewest divisions. Axes below {@code first} stay as they are. */
  public static Loop simplify(Loop loop, int first) {
    return merge(splitDivided(loop, first), first);
  }

  /**
   * Drops unit axes and joins neighbours that every index walks as one, from axis {@code first} on.
   */
  public static Loop merge(Loop loop, int first) {
    List<Index> indices = new ArrayList<>();
    for (Index index : loop.indices()) {
      indices.add(index);
      indices.addAll(divisionsIn(index).stream().map(Division::dividend).toList());
    }
    List<List<Integer>> groups = new ArrayList<>();
    int parallelRank = 0;
    for (int axis = 0; axis < loop.rank(); axis++) {
      long extent = loop.extents().get(axis);
      if (extent == 1 && axis >= first) {
        continue;
      }
      int inner = axis;
      int outer = groups.isEmpty() ? -1 : groups.getLast().getLast();
      boolean parallel = axis < loop.parallelRank();
      if (outer >= first
          && parallel == (outer < loop.parallelRank())
          && indices.stream().allMatch(i -> i.stride(outer) == i.stride(inner) * extent)) {
        groups.getLast().add(axis);
      } else {
        groups.add(new ArrayList<>(List.of(axis)));
        parallelRank += parallel ? 1 : 0;
      }
    }
    if (groups.size() == loop.rank()) {
      return loop;
    }
    List<Long> extents =
        groups.stream()
            .map(group -> group.stream().map(loop.extents()::get).reduce(1L, Math::multiplyExact))
            .toList();
    List<Index> merged = Index.axes(extents);
    List<Index> oldAxes = new ArrayList<>(loop.extents().stream().map(_ -> Index.ZERO).toList());
    for (int g = 0; g < groups.size(); g++) {
      // The strides agree, so the innermost axis of a group can stand for all of it.
      oldAxes.set(groups.get(g).getLast(), merged.get(g));
    }
    return loop.reindex(extents, parallelRank, oldAxes);
  }

  /** Makes two axes of one, the second of extent {@code inner}, which must divide it. */
  public static Loop split(Loop loop, int axis, long inner) {
    List<Long> extents = new ArrayList<>(loop.extents());
    extents.set(axis, extents.get(axis) / inner);
    extents.add(axis + 1, inner);
    List<Index> oldAxes = new ArrayList<>(Index.axes(extents));
    Index low = oldAxes.remove(axis + 1);
    oldAxes.set(axis, oldAxes.get(axis).times(inner).plus(low));
    return loop.reindex(
        extents, loop.parallelRank() + (axis < loop.parallelRank() ? 1 : 0), oldAxes);
  }

  /** Splits axes for as long as that removes divisions, such as those that a reshape leaves. */
  private static Loop splitDivided(Loop loop, int first) {
    Loop current = loop;
    Loop previous;
    do {
      previous = current;
      current = splitOnce(previous, first);
    } while (current.rank() > previous.rank() && current.rank() < MAX_AXES);
    return current;
  }

  private static Loop splitOnce(Loop loop, int first) {
    List<Division> divisions = divisionsIn(loop);
    for (Division division : divisions.stream().distinct().toList()) {
      for (Index.Term term : division.dividend().terms()) {
        long step = Math.abs(term.coefficient());
        if (term.atom() instanceof Index.Axis(int axis, long extent)
            && axis >= first
            && division.divisor() % step == 0) {
          long inner = division.divisor() / step;
          if (inner > 1 && inner < extent && extent % inner == 0) {
            Loop split = split(loop, axis, inner);
            if (divisionsIn(split).size() < divisions.size()) {
              return split;
            }
          }
        }
      }
    }
    return loop;
  }

  private record Division(Index dividend, long divisor) {}

  private static List<Division> divisionsIn(Loop loop) {
    return loop.indices().stream().flatMap(index -> divisionsIn(index).stream()).toList();
  }

  private static List<Division> divisionsIn(Index index) {
    List<Division> divisions = new ArrayList<>();
    index.forEachAtom(
        atom -> {
          switch (atom) {
            case Index.Quotient(Index dividend, long divisor) ->
                divisions.add(new Division(dividend, divisor));
            case Index.Remainder(Index dividend, long divisor) ->
                divisions.add(new Division(dividend, divisor));
            case Index.Axis _, Index.Dynamic _ -> {}
          }
        });
    return divisions;
  }
}
