package dev.millrace.frontend.jax;

import dev.millrace.frontend.mlir.MlirOperation;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** Names the leaves of JAX's {@code PyTreeDef}s as JAX does, such as {@code params['w'][0]}. */
final class PyTrees {
  private static final int KIND = 0;
  private static final int CHILDREN = 1;
  private static final int KEYS = 2;
  private static final int LEAF = 0;
  private static final Pattern PATH = Pattern.compile("(?s)[\\[.].*");

  private PyTrees() {}

  static List<String> paths(FlatTable tree) {
    List<String> paths = new ArrayList<>();
    addPaths(tree, "", 0, paths);
    return paths;
  }

  /**
   * The name of each leaf of {@code (args, kwargs)}.
   *
   * @param known by position, the names that the module has. It drops the leaves that it never
   *     uses, and those borrow the name of their argument from one that it kept.
   */
  static List<String> argumentNames(FlatTable tree, Map<Integer, String> known) {
    List<String> names = new ArrayList<>();
    for (FlatTable group : tree.tables(CHILDREN)) {
      List<String> keywords = group.strings(KEYS);
      List<FlatTable> arguments = group.tables(CHILDREN);
      for (int i = 0; i < arguments.size(); i++) {
        List<String> paths = paths(arguments.get(i));
        String argument =
            i < keywords.size() ? keywords.get(i) : argumentName(paths, names.size(), known);
        for (String path : paths) {
          tree.spend(argument.length());
          names.add(known.getOrDefault(names.size(), argument + path));
        }
      }
    }
    return names;
  }

  private static String argumentName(List<String> paths, int first, Map<Integer, String> known) {
    for (int i = 0; i < paths.size(); i++) {
      String name = known.get(first + i);
      if (name != null) {
        return name.endsWith(paths.get(i))
            ? name.substring(0, name.length() - paths.get(i).length())
            : PATH.matcher(name).replaceFirst("");
      }
    }
    return "arg" + first;
  }

  private static void addPaths(FlatTable node, String path, int depth, List<String> paths) {
    if (depth > MlirOperation.MAX_DEPTH) {
      throw new MillraceException(
          Fault.TOO_LARGE, "the export's trees nest deeper than " + MlirOperation.MAX_DEPTH);
    }
    node.spend(path.length());
    if (node.byteField(KIND) == LEAF) {
      paths.add(path);
      return;
    }
    List<String> keys = node.strings(KEYS);
    List<FlatTable> children = node.tables(CHILDREN);
    for (int i = 0; i < children.size(); i++) {
      String step = i < keys.size() ? "['" + keys.get(i) + "']" : "[" + i + "]";
      addPaths(children.get(i), path + step, depth + 1, paths);
    }
  }
}
