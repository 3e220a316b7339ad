package dev.millrace.hlo.text;

import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Mesh;
import dev.millrace.tensor.Fault;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.stream.Gatherers;

/**
 * Reads {@code replica_groups} into lists of ids. These three say the same:
 *
 * <pre>
 * {{0,2},{1,3}}      [2,2]&lt;=[2,2]T(1,0)      mesh['x'=2,'y'=2] {'x'}
 * </pre>
 */
final class ReplicaGroupParser {
  private static final int MAX_IDS_IN_MODULE = 1 << 22;

  private final Lexer lexer;
  private int start;
  private int expanded;

  /** A factor of the row-major order of ids: those that lie between two partial products. */
  private record Axis(int outer, int size) {}

  ReplicaGroupParser(Lexer lexer) {
    this.lexer = lexer;
  }

  List<List<Integer>> parse() {
    start = lexer.mark();
    if (lexer.acceptKeyword("mesh")) {
      return mesh();
    }
    return lexer.peek() == '[' ? iotaGroups() : lexer.list('{', '}', lexer::intList);
  }

  private List<List<Integer>> iotaGroups() {
    List<Integer> shape = lexer.list('[', ']', lexer::intValue);
    lexer.expect("<=");
    List<Integer> ids = iota();
    require(
        shape.size() == 2 && Mesh.count(shape) == ids.size(), "[groups,size] to hold each id once");
    return ids.stream().gather(Gatherers.windowFixed(shape.get(1))).toList();
  }

  private List<Integer> iota() {
    List<Integer> sizes = lexer.list('[', ']', lexer::intValue);
    boolean transposed = lexer.adjacent() == 'T' && lexer.accept('T');
    return expand(
        sizes, transposed ? lexer.list('(', ')', lexer::intValue) : Axes.range(sizes.size()));
  }

  private List<List<Integer>> mesh() {
    Map<String, Axis> named = new HashMap<>();
    List<Integer> sizes = new ArrayList<>();
    lexer.list(
        '[',
        ']',
        () -> {
          String name = axisName();
          lexer.expect('=');
          Axis axis = new Axis(Mesh.count(sizes), lexer.intValue());
          require(named.put(name, axis) == null, "each axis of the mesh once");
          return sizes.add(axis.size());
        });
    int count = Mesh.count(sizes);
    List<Integer> devices = devices(count);
    List<Axis> grouped = lexer.list('{', '}', () -> axis(named));
    List<Axis> order = new ArrayList<>(complement(grouped, count));
    order.addAll(grouped);
    order.removeIf(axis -> axis.size() == 1);
    List<Axis> inMesh = order.stream().sorted(Comparator.comparingInt(Axis::outer)).toList();
    return expand(inMesh.stream().map(Axis::size).toList(), Axes.positionsIn(inMesh, order))
        .stream()
        .map(devices::get)
        .gather(Gatherers.windowFixed(Mesh.count(grouped.stream().map(Axis::size).toList())))
        .toList();
  }

  private List<Integer> devices(int count) {
    List<Integer> devices = Axes.range(count);
    if (lexer.accept(',')) {
      lexer.expect("device_ids");
      lexer.expect('=');
      int open = lexer.mark();
      lexer.expect('(');
      if (lexer.peek() == '[') {
        devices = iota();
        lexer.expect(')');
      } else {
        lexer.seek(open);
        devices = lexer.list('(', ')', lexer::intValue);
      }
    }
    require(devices.size() == count, "device_ids to fill the mesh");
    return devices;
  }

  private String axisName() {
    return lexer.peek() == '\'' ? lexer.string() : lexer.name("the name of an axis");
  }

  /** A whole axis, or {@code 'x':(2)4}: the factor 4 of it that follows a factor 2. */
  private Axis axis(Map<String, Axis> named) {
    Axis whole = named.get(axisName());
    if (whole == null) {
      throw invalid("axes that the mesh has");
    }
    if (!lexer.accept(':')) {
      return whole;
    }
    lexer.expect('(');
    int before = lexer.intValue();
    lexer.expect(')');
    int size = lexer.intValue();
    require(whole.size() % Mesh.count(List.of(before, size)) == 0, "a factor of the axis");
    return new Axis(whole.outer() * before, size);
  }

  private List<Axis> complement(List<Axis> grouped, int count) {
    SortedSet<Integer> cuts = new TreeSet<>(List.of(count));
    for (Axis axis : grouped) {
      cuts.add(axis.outer());
      cuts.add(axis.outer() * axis.size());
    }
    List<Axis> others = new ArrayList<>();
    int outer = 1;
    for (int cut : cuts) {
      require(cut % outer == 0, "axes that do not overlap");
      others.add(new Axis(outer, cut / outer));
      outer = cut;
    }
    for (Axis axis : grouped) {
      require(others.remove(axis) || axis.size() == 1, "axes that do not overlap");
    }
    return others;
  }

  private List<Integer> expand(List<Integer> sizes, List<Integer> order) {
    // A few characters stand for thousands of ids, so the text's size does not bound them.
    expanded += Mesh.count(sizes);
    if (expanded > MAX_IDS_IN_MODULE) {
      throw lexer.error(
          Fault.TOO_LARGE,
          start,
          "the module's replica groups hold more than " + MAX_IDS_IN_MODULE + " ids in all");
    }
    return Mesh.iota(sizes, order);
  }

  private void require(boolean holds, String expectation) {
    if (!holds) {
      throw invalid(expectation);
    }
  }

  private RuntimeException invalid(String expectation) {
    return lexer.error(Fault.HLO_INVALID, start, "replica_groups: expected " + expectation);
  }
}
