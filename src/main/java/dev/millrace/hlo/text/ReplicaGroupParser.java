package dev.millrace.hlo.text;

import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Mesh;
import dev.millrace.hlo.ReplicaGroups;
import dev.millrace.tensor.Fault;
import java.util.ArrayList;
import java.util.List;

/**
 * Reads {@code replica_groups} into lists of ids. These three say the same:
 *
 * <pre>
 * {{0,2},{1,3}}      [2,2]&lt;=[2,2]T(1,0)      mesh['x'=2,'y'=2] {'x'}
 * </pre>
 */
final class ReplicaGroupParser {
  private final Lexer lexer;
  private final ReplicaGroups groups = new ReplicaGroups();
  private int start;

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
    return ReplicaGroups.rows(shape, iota());
  }

  private List<Integer> iota() {
    List<Integer> sizes = lexer.list('[', ']', lexer::intValue);
    boolean transposed = lexer.adjacent() == 'T' && lexer.accept('T');
    return groups.iota(
        sizes, transposed ? lexer.list('(', ')', lexer::intValue) : Axes.range(sizes.size()));
  }

  private List<List<Integer>> mesh() {
    List<String> names = new ArrayList<>();
    List<Integer> sizes =
        lexer.list(
            '[',
            ']',
            () -> {
              names.add(axisName());
              lexer.expect('=');
              return lexer.intValue();
            });
    Mesh.count(sizes);
    require(names.stream().distinct().count() == names.size(), "each axis of the mesh once");
    return groups.alongMesh(sizes, devices(), lexer.list('{', '}', () -> part(names, sizes)));
  }

  private List<Integer> devices() {
    if (!lexer.accept(',')) {
      return List.of();
    }
    lexer.expect("device_ids");
    lexer.expect('=');
    int open = lexer.mark();
    lexer.expect('(');
    if (lexer.peek() != '[') {
      lexer.seek(open);
      return lexer.list('(', ')', lexer::intValue);
    }
    List<Integer> devices = iota();
    lexer.expect(')');
    return devices;
  }

  private String axisName() {
    return lexer.peek() == '\'' ? lexer.string() : lexer.name("the name of an axis");
  }

  /** A whole axis, or {@code 'x':(2)4}: the factor 4 of it that follows a factor 2. */
  private ReplicaGroups.Part part(List<String> names, List<Integer> sizes) {
    int axis = names.indexOf(axisName());
    require(axis >= 0, "axes that the mesh has");
    if (!lexer.accept(':')) {
      return new ReplicaGroups.Part(axis, 1, sizes.get(axis));
    }
    lexer.expect('(');
    int before = lexer.intValue();
    lexer.expect(')');
    return new ReplicaGroups.Part(axis, before, lexer.intValue());
  }

  private void require(boolean holds, String expectation) {
    if (!holds) {
      throw lexer.error(Fault.HLO_INVALID, start, "replica_groups: expected " + expectation);
    }
  }
}
