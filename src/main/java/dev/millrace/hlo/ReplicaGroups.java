package dev.millrace.hlo;

import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.stream.Gatherers;

/** Spells out the short forms of one module's replica groups. */
public final class ReplicaGroups {
  private static final int MAX_IDS_IN_MODULE = 1 << 22;

  private int expanded;

  /** The factor {@code size} of a mesh's axis that follows a factor {@code before}. */
  public record Part(int axis, int before, int size) {}

  /** A factor of the row-major order of ids: those that lie between two partial products. */
  private record Factor(int outer, int size) {}

  /** As {@link Mesh#iota}. A few bytes stand for thousands of ids, so they are counted. */
  public List<Integer> iota(List<Integer> sizes, List<Integer> order) {
    expanded += Mesh.count(sizes);
    if (expanded > MAX_IDS_IN_MODULE) {
      throw new MillraceException(
          Fault.TOO_LARGE,
          "the module's replica groups hold more than " + MAX_IDS_IN_MODULE + " ids in all");
    }
    return Mesh.iota(sizes, order);
  }

  /** Cuts ids into rows of a table whose shape is {@code [groups, size]}. */
  public static List<List<Integer>> rows(List<Integer> shape, List<Integer> ids) {
    require(
        shape.size() == 2 && Mesh.count(shape) == ids.size(), "[groups,size] to hold each id once");
    return ids.stream().gather(Gatherers.windowFixed(shape.get(1))).toList();
  }

  /**
   * The devices that differ only along some parts of a mesh's axes.
   *
   * @param devices in row-major order, or empty if each stands at its own number
   */
  public List<List<Integer>> alongMesh(
      List<Integer> sizes, List<Integer> devices, List<Part> parts) {
    int count = Mesh.count(sizes);
    require(devices.isEmpty() || devices.size() == count, "device_ids to fill the mesh");
    List<Factor> grouped = parts.stream().map(part -> factor(part, sizes)).toList();
    int groupSize = Mesh.count(grouped.stream().map(Factor::size).toList());
    List<Factor> order = new ArrayList<>(complement(grouped, count));
    order.addAll(grouped);
    order.removeIf(factor -> factor.size() == 1);
    List<Factor> inMesh = order.stream().sorted(Comparator.comparingInt(Factor::outer)).toList();
    return iota(inMesh.stream().map(Factor::size).toList(), Axes.positionsIn(inMesh, order))
        .stream()
        .map(place -> devices.isEmpty() ? place : devices.get(place))
        .gather(Gatherers.windowFixed(groupSize))
        .toList();
  }

  private static Factor factor(Part part, List<Integer> sizes) {
    require(part.axis() >= 0 && part.axis() < sizes.size(), "axes that the mesh has");
    require(
        sizes.get(part.axis()) % Mesh.count(List.of(part.before(), part.size())) == 0,
        "a factor of the axis");
    return new Factor(Mesh.count(sizes.subList(0, part.axis())) * part.before(), part.size());
  }

  private static List<Factor> complement(List<Factor> grouped, int count) {
    SortedSet<Integer> cuts = new TreeSet<>(List.of(count));
    for (Factor factor : grouped) {
      cuts.add(factor.outer());
      cuts.add(factor.outer() * factor.size());
    }
    List<Factor> others = new ArrayList<>();
    int outer = 1;
    for (int cut : cuts) {
      require(cut % outer == 0, "axes that do not overlap");
      others.add(new Factor(outer, cut / outer));
      outer = cut;
    }
    for (Factor factor : grouped) {
      require(others.remove(factor) || factor.size() == 1, "axes that do not overlap");
    }
    return others;
  }

  private static void require(boolean holds, String expectation) {
    Mesh.require(holds, "replica_groups: expected " + expectation);
  }
}
