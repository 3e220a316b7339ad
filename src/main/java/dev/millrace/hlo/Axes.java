package dev.millrace.hlo;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.stream.IntStream;

/** Arithmetic on lists of dimension numbers and sizes. */
public final class Axes {
  private Axes() {}

  public static List<Integer> range(int end) {
    return range(0, end);
  }

  public static List<Integer> range(int start, int end) {
    return IntStream.range(start, end).boxed().toList();
  }

  /** The dimensions below {@code rank} that are not listed, ascending. */
  public static List<Integer> except(int rank, Collection<Integer> listed) {
    return IntStream.range(0, rank).filter(d -> !listed.contains(d)).boxed().toList();
  }

  /** The values at the given positions, in that order. */
  public static <T> List<T> pick(List<T> values, List<Integer> positions) {
    return positions.stream().map(values::get).toList();
  }

  /** Where each of {@code dimensions} stands in {@code order}; absent ones are left out. */
  public static <T> List<Integer> positionsIn(List<T> order, List<T> dimensions) {
    return dimensions.stream().map(order::indexOf).filter(position -> position >= 0).toList();
  }

  public static List<Integer> inverse(List<Integer> permutation) {
    Integer[] inverse = new Integer[permutation.size()];
    for (int i = 0; i < inverse.length; i++) {
      inverse[permutation.get(i)] = i;
    }
    return List.of(inverse);
  }

  public static List<Integer> sorted(List<Integer> dimensions) {
    return dimensions.stream().sorted().toList();
  }

  public static boolean isSorted(List<Integer> dimensions) {
    for (int i = 1; i < dimensions.size(); i++) {
      if (dimensions.get(i - 1) > dimensions.get(i)) {
        return false;
      }
    }
    return true;
  }

  public static <T> List<T> join(List<T> first, List<T> second) {
    List<T> joined = new ArrayList<>(first);
    joined.addAll(second);
    return List.copyOf(joined);
  }

  public static <T> List<T> join(List<T> first, List<T> second, List<T> third) {
    return join(join(first, second), third);
  }

  /** The list with the value at one position replaced by any number of values. */
  public static <T> List<T> splice(List<T> values, int position, List<T> replacement) {
    return join(
        values.subList(0, position), replacement, values.subList(position + 1, values.size()));
  }

  public static long product(List<Long> sizes) {
    return sizes.stream().reduce(1L, Math::multiplyExact);
  }
}
