package dev.millrace.hlo;

import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.util.List;
import java.util.stream.IntStream;

/**
 * A grid of devices.
 *
 * @param places for each device, its place in the row-major order of the grid. It is empty if each
 *     stands at its own number.
 */
public record Mesh(List<Integer> sizes, List<Integer> places) {
  public static final int MAX_DEVICES = 4096;
  private static final int MAX_AXES = 64;

  public Mesh {
    int count = count(sizes);
    require(
        places.isEmpty() || Axes.sorted(places).equals(Axes.range(count)),
        "a mesh must hold each of its devices once");
    sizes = List.copyOf(sizes);
    places = Axes.isSorted(places) ? List.of() : List.copyOf(places);
  }

  /** A mesh whose devices are listed in row-major order, or by an empty list in their own. */
  public static Mesh of(List<Integer> sizes, List<Integer> devices) {
    return new Mesh(sizes, Axes.inverse(new Mesh(sizes, devices).places));
  }

  /** XLA's {@code [sizes]T(order)}: the numbers from zero in an array that is then transposed. */
  public static List<Integer> iota(List<Integer> sizes, List<Integer> order) {
    count(sizes);
    require(Axes.sorted(order).equals(Axes.range(sizes.size())), "T(...) must be a permutation");
    List<Integer> ids = List.of(0);
    for (int axis : order) {
      int stride = count(sizes.subList(axis + 1, sizes.size()));
      ids =
          ids.stream()
              .flatMap(id -> IntStream.range(0, sizes.get(axis)).mapToObj(i -> id + i * stride))
              .toList();
    }
    return ids;
  }

  /** The number of devices in a grid, which is checked against the limits. */
  public static int count(List<Integer> sizes) {
    require(sizes.size() <= MAX_AXES, "a mesh has at most " + MAX_AXES + " axes");
    long count = 1;
    for (int size : sizes) {
      require(size > 0, "a mesh's axes must have positive sizes");
      count *= size;
      if (count > MAX_DEVICES) {
        throw new MillraceException(
            Fault.TOO_LARGE, "a mesh has at most " + MAX_DEVICES + " devices");
      }
    }
    return (int) count;
  }

  /** Where a device stands along some of the axes, taken as one. A lone device stands for all. */
  int position(int device, List<Integer> axes) {
    int place = places.isEmpty() ? device : places.get(device);
    int position = 0;
    for (int axis : axes) {
      int stride = count(sizes.subList(axis + 1, sizes.size()));
      position = position * sizes.get(axis) + place / stride % sizes.get(axis);
    }
    return position;
  }

  static void require(boolean condition, String message) {
    if (!condition) {
      throw new MillraceException(Fault.HLO_INVALID, message);
    }
  }
}
