package dev.millrace.status;

import java.util.List;
import java.util.SortedSet;

/**
 * A module as nodes and edges. Names are not unique after the passes, so nodes have numbers.
 *
 * @param entry its place among the computations
 */
public record ModuleGraph(int entry, List<Subgraph> computations, List<Kernel> kernels) {
  /** One computation. */
  public record Subgraph(String name, int root, List<Node> nodes) {}

  /**
   * One instruction.
   *
   * @param sides where it runs: {@code host}, {@code device} or both
   */
  public record Node(
      int id,
      String name,
      String opcode,
      String shape,
      int line,
      List<Integer> operands,
      List<Integer> calls,
      SortedSet<String> sides) {}

  /**
   * One launch.
   *
   * @param name as in a {@link Profile}
   * @param lines those of the text that it computes
   * @param nodes the ids of the instructions that it computes
   * @param inputs the places, among the kernels, of those whose results it reads
   */
  public record Kernel(
      String name,
      String kind,
      MainInstruction main,
      List<Integer> lines,
      List<Integer> nodes,
      List<Integer> inputs) {}
}
