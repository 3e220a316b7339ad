package dev.millrace.server.api;

import dev.millrace.compiler.plan.Plan;
import dev.millrace.compiler.plan.Step;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.status.PlacementReport;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedSet;
import java.util.TreeSet;
import tools.jackson.core.JsonGenerator;

/** A module as nodes and edges. Names are not unique after the passes, so nodes have numbers. */
final class Graph {
  private final List<Computation> computations;
  private final Map<Computation, Integer> computationNumbers = new HashMap<>();
  private final Map<Instruction, Integer> nodeNumbers = new HashMap<>();
  private final List<Step.Launch> kernels = new ArrayList<>();

  /** Keyed by the names of a computation and of an instruction in it. */
  private final Map<List<String>, SortedSet<String>> sides = new HashMap<>();

  Graph(HloModule module, Optional<Plan> plan) {
    computations = module.computations();
    for (Computation computation : computations) {
      computationNumbers.put(computation, computationNumbers.size());
      computation.instructions().forEach(node -> nodeNumbers.put(node, nodeNumbers.size()));
    }
    plan.ifPresent(this::annotate);
  }

  void write(JsonGenerator json) {
    json.writeStartObject()
        .writeNumberProperty("entry", computations.size() - 1)
        .writeArrayPropertyStart("computations");
    for (Computation computation : computations) {
      json.writeStartObject()
          .writeStringProperty("name", computation.name())
          .writeNumberProperty("root", number(computation.root()))
          .writeArrayPropertyStart("nodes");
      computation.instructions().forEach(node -> writeNode(computation, node, json));
      json.writeEndArray().writeEndObject();
    }
    json.writeEndArray().writeArrayPropertyStart("kernels");
    for (Step.Launch kernel : kernels) {

      json.writeStartObject().writeStringProperty("kind", kernel.kind());
      writeNumbers("lines", kernel.lines(), json);
      json.writeEndObject();
    }
    json.writeEndArray().writeEndObject();
  }

  /** For Graphviz. */
  String toDot() {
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
        kernels.add(launch);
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

  private void writeNode(Computation computation, Instruction node, JsonGenerator json) {
    json.writeStartObject()
        .writeNumberProperty("id", number(node))
        .writeStringProperty("name", node.name())
        .writeStringProperty("opcode", node.opcode().toString())
        .writeStringProperty("shape", node.shape().toString())
        .writeNumberProperty("line", node.origin().line());
    writeNumbers("operands", node.operands().stream().map(this::number).toList(), json);
    writeNumbers(
        "calls",
        node.attributes().computations().stream().map(computationNumbers::get).toList(),
        json);
    json.writeArrayPropertyStart("sides");
    sides
        .getOrDefault(List.of(computation.name(), node.name()), new TreeSet<>())
        .forEach(json::writeString);
    json.writeEndArray().writeEndObject();
  }

  private int number(Instruction node) {
    return nodeNumbers.getOrDefault(node, -1);
  }

  private static void writeNumbers(String name, List<Integer> numbers, JsonGenerator json) {
    json.writeArrayPropertyStart(name);
    numbers.forEach(number -> json.writeNumber(number.intValue()));
    json.writeEndArray();
  }

  private static String escape(String text) {
    return text.replace("\\", "\\\\").replace("\"", "\\\"");
  }
}
