package dev.millrace.compiler;

import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.Task;
import dev.millrace.hlo.Instruction;
import dev.millrace.status.PlacementReport.Cluster;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** Reads off a program what lowering placed on each side. */
final class Placements {
  private Placements() {}

  static List<Cluster> clusters(Block entry) {
    List<Cluster> clusters = new ArrayList<>();
    for (Block block : entry.withNested()) {
      Set<Instruction> run = new LinkedHashSet<>();
      boolean onHost = false;
      for (Task task : block.tasks()) {
        List<Instruction> computed = instructions(task);
        if (!computed.isEmpty() && task instanceof Task.Evaluate != onHost) {
          close(block, onHost, run, clusters);
          onHost = !onHost;
        }
        run.addAll(computed);
      }
      close(block, onHost, run, clusters);
    }
    return List.copyOf(clusters);
  }

  static int copiesToHost(Block entry) {
    return (int)
        entry.withNested().stream()
            .flatMap(block -> block.tasks().stream())
            .filter(
                task ->
                    task instanceof Task.Copy copy
                        && !copy.from().isOnHost()
                        && copy.to().isOnHost())
            .count();
  }

  private static void close(
      Block block, boolean onHost, Set<Instruction> run, List<Cluster> clusters) {
    if (!run.isEmpty()) {
      clusters.add(new Cluster(block.name(), onHost, run.stream().map(Instruction::name).toList()));
      run.clear();
    }
  }

  private static List<Instruction> instructions(Task task) {
    return switch (task) {
      case Task.Kernel kernel -> kernel.sources();
      case Task.Evaluate evaluate -> List.of(evaluate.instruction());
      case Task.Infeed infeed -> List.of(infeed.instruction());
      case Task.Outfeed outfeed -> List.of(outfeed.instruction());
      case Task.Collective collective -> List.of(collective.instruction());
      case Task.Copy _, Task.While _, Task.Conditional _ -> List.of();
    };
  }
}
