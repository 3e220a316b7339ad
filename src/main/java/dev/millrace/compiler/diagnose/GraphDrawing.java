package dev.millrace.compiler.diagnose;

import dev.millrace.compiler.plan.KernelOrigin;
import dev.millrace.compiler.plan.Plan;
import dev.millrace.compiler.plan.Step;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.status.ModuleGraph;
import dev.millrace.status.ModuleGraph.Node;
import dev.millrace.status.ModuleGraph.Subgraph;
import dev.millrace.status.PlacementReport;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedSet;
import java.util.TreeSet;

/** Draws a module, with what its plan says of it. */
public final class GraphDrawing {
  private final List<Computation> computations;
  private final Map<Computation, Integer> computationNumbers = new HashMap<>();
  private final Map<Instruction, Integer> nodeNumbers = new HashMap<>();
  private final List<ModuleGraph.Kernel> kernels = new ArrayList<>();

  /** Keyed by the names of a computation and of an instruction in it. */
  private final Map<List<String>, SortedSet<String>> sides = new HashMap<>();

  public GraphDrawing(HloModule module, Optional<Plan> plan) {
    computations = module.computations();
    for (Computation computation : computations) {
      computationNumbers.put(computation, computationNumbers.size());
      computation.instructions().forEach(node -> nodeNumbers.put(node, nodeNumbers.size()));
    }
    plan.ifPresent(this::annotate);
  }

  public ModuleGraph graph() {
    return new ModuleGraph(
        computations.size() - 1, computations.stream().map(this::subgraph).toList(), kernels);
  }

  /** For Graphviz. */
  public String toDot() {
    StringBuilder dot = new StringBuilder("digraph {\n  node [shape=box];\n");
    for (Computation computation : computations) {
      dot.append(
          "  subgraph cluster_%d {\n    label=\"%s\";\n"
              .formatted(computationNumbers.get(computation), escape(computation.name())));
      for (Instruction node : computation.instructions()) {
        dot.append(
            "    n%d [label=\"%s\\n%s %s\"];\n"
                .formatted(number(node), escape(node.name()), node.opcode(), node.shape()));
        for (Instruction operand : node.operands()) {
          dot.append("    n%d -> n%d;\n".formatted(number(operand), number(node)));
        }
      }
      dot.append("  }\n");
    }
    return dot.append("}\n").toString();
  }

  private void annotate(Plan plan) {
    for (Step step : plan.allSteps()) {
      if (step instanceof Step.Launch launch) {
        kernels.add(kernel(launch));
      }
    }
    for (PlacementReport.Cluster cluster : plan.placement().clusters()) {
      for (String name : cluster.instructions()) {
        sides
            .computeIfAbsent(List.of(cluster.computation(), name), _ -> new TreeSet<>())
            .add(cluster.onHost() ? "host" : "device");
      }
    }
  }

  private ModuleGraph.Kernel kernel(Step.Launch launch) {
    KernelOrigin origin = launch.origin();
    List<Integer> nodes =
        origin.instructions().stream().map(this::number).filter(id -> id >= 0).distinct().toList();
    return new ModuleGraph.Kernel(
        launch.name(), launch.kind(), origin.main(), origin.lines(), nodes, origin.inputs());
  }

  private Subgraph subgraph(Computation computation) {
    List<Node> nodes =
        computation.instructions().stream().map(it -> node(computation, it)).toList();
    return new Subgraph(computation.name(), number(computation.root()), nodes);
  }

  private Node node(Computation computation, Instruction node) {
    return new Node(
        number(node),
        node.name(),
        node.opcode().toString(),
        node.shape().toString(),
        node.origin().line(),
        node.operands().stream().map(this::number).toList(),
        node.attributes().computations().stream().map(computationNumbers::get).toList(),
        sides.getOrDefault(List.of(computation.name(), node.name()), new TreeSet<>()));
  }

  private int number(Instruction node) {
    return nodeNumbers.getOrDefault(node, -1);
  }

  private static String escape(String text) {
    return text.replace("\\", "\\\\").replace("\"", "\\\"");
  }
}
