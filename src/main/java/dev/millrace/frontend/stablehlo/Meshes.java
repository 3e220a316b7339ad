package dev.millrace.frontend.stablehlo;

import static dev.millrace.frontend.stablehlo.Checks.require;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.SsaValue;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Mesh;
import dev.millrace.hlo.ReplicaGroups;
import dev.millrace.hlo.Sharding;
import dev.millrace.hlo.text.ShardingText;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Reads meshes, and the shardings and groups of devices that are given in terms of them. */
final class Meshes {
  private final Symbols symbols;
  private final Effort effort;
  private final OpFields ofModule;
  private final ShardingText strings;
  private final ReplicaGroups replicaGroups = new ReplicaGroups();
  private final Map<SsaValue, String> gspmd = new HashMap<>();

  /** A mesh, and the names of its axes. */
  private record Named(List<String> names, List<Integer> sizes, List<Integer> devices) {}

  Meshes(Symbols symbols, Effort effort) {
    this.symbols = symbols;
    this.effort = effort;
    ofModule = new OpFields(symbols.module().attributes(), effort);
    strings =
        new ShardingText(
            ofModule.dictionary("mhlo.frontend_attributes").text("xla.sdy.meshes", ""));
  }

  boolean hasReplicas() {
    return ofModule.integer("mhlo.num_replicas", 1) > 1;
  }

  /** One of Shardy's, as an attribute. */
  Sharding sharding(OpFields sharding, List<String> manual) {
    Named mesh = mesh(sharding);
    List<List<Integer>> dimensions = new ArrayList<>();
    for (Attribute dimension : sharding.elements("dimensions")) {
      List<String> axes =
          sharding.elements("dimensions", dimension).stream()
              .map(axis -> sharding.of(axis).text("name"))
              .toList();
      dimensions.add(Axes.positionsIn(mesh.names(), axes));
    }
    return new Sharding(
        Mesh.of(mesh.sizes(), mesh.devices()), dimensions, Axes.positionsIn(mesh.names(), manual));
  }

  /** GSPMD gives the sharding of what enters a {@code shard_map} on the operation before. */
  void noteSharding(OpSite op) {
    op.operation().results().forEach(it -> gspmd.put(it, op.fields().text("mhlo.sharding", "")));
  }

  /** Those that a custom call at the border of a {@code shard_map} has as strings. */
  List<Sharding> shardings(OpSite op, boolean enters, List<Instruction> operands) {
    OpFields frontend = op.fields().dictionary("mhlo.frontend_attributes");
    String perValue = frontend.text(enters ? "xla.sdy.in_shardings" : "xla.sdy.out_shardings", "");
    String manual = frontend.text("xla.sdy.manual_axes", "");
    effort.spend((long) perValue.length() + manual.length() + Mesh.MAX_DEVICES / 16);
    if (!perValue.isEmpty() || operands.isEmpty()) {
      return strings.shardy(perValue, manual, operands.size());
    }
    String text =
        enters
            ? gspmd.getOrDefault(op.operation().operands().getFirst(), "")
            : op.fields().text("mhlo.sharding", "");
    effort.spend(text.length());
    return List.of(ShardingText.gspmd(text, sizesOf(op.arrays().getFirst()).size()));
  }

  /** The groups whose members differ only along some axes of a mesh, or along parts of them. */
  List<List<Integer>> groups(OpFields groups) {
    Named mesh = mesh(groups);
    List<ReplicaGroups.Part> parts = new ArrayList<>();
    for (Attribute each : groups.elements("axes")) {
      OpFields axis = groups.of(each);
      int index = mesh.names().indexOf(axis.text("name"));
      require(index >= 0, "its replica_groups name an axis that the mesh does not have");
      OpFields part = axis.structure("sub_axis_info");
      parts.add(
          new ReplicaGroups.Part(
              index,
              part.dimension("pre_size", 1),
              part.dimension("size", mesh.sizes().get(index))));
    }
    return replicaGroups.alongMesh(mesh.sizes(), mesh.devices(), parts);
  }

  private Named mesh(OpFields user) {
    OpFields mesh = user.dictionary("mesh");
    if (user.get("mesh") instanceof Attribute.Text(String symbol)) {
      OpFields definition = new OpFields(symbols.named(symbol).attributes(), effort);
      mesh =
          definition.dictionary(
              definition.has("stablehlo.mesh") && !definition.has("mesh")
                  ? "stablehlo.mesh"
                  : "mesh");
    }
    List<OpFields> axes = mesh.elements("axes").stream().map(mesh::of).toList();
    List<Integer> sizes = axes.stream().map(axis -> axis.dimension("size")).toList();
    // A mesh without axes may name the one device that it stands for.
    List<Integer> devices =
        axes.isEmpty()
            ? List.of()
            : mesh.longs("device_ids").stream().map(OpFields::narrow).toList();
    int count = Mesh.count(sizes);
    require(devices.isEmpty() || devices.size() == count, "device_ids must fill the mesh");
    return new Named(axes.stream().map(axis -> axis.text("name")).toList(), sizes, devices);
  }
}
