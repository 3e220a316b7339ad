package dev.millrace.frontend.stablehlo;

import static dev.millrace.frontend.stablehlo.Checks.require;
import static dev.millrace.hlo.build.Builder.resized;
import static dev.millrace.hlo.build.Builder.shapesOf;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.frontend.mlir.MlirRegion;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.CallOptions;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Sharding;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.TokenShape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Shardy's operations. Most only say where an array should lie, and leave its value alone. A {@code
 * manual_computation} becomes the calls with which HLO marks a {@code shard_map}.
 */
final class ShardyOps {
  private static final List<String> ADVICE =
      List.of(
          "all_gather",
          "all_reduce",
          "all_slice",
          "all_to_all",
          "collective_permute",
          "data_flow_edge",
          "propagation_barrier",
          "reduce_scatter",
          "replicated_to_unreduced",
          "reshard",
          "sharded_to_unreduced",
          "sharding_constraint");

  private ShardyOps() {}

  static void define(OpTable table) {
    ADVICE.forEach(name -> table.many("sdy." + name, op -> op.operands(1)));
    // Bytecode keeps Shardy's operations among VHLO's, with casts between their types.
    table.many("builtin.unrealized_conversion_cast", OpSite::operands);
    table.many("sdy.sharding_group", _ -> List.of());
    table.many("sdy.constant", op -> op.convertAs("stablehlo.constant"));
    table.many(
        "sdy.named_computation",
        op -> ControlOps.inPlace(op, op.regions(1).getFirst(), op.operands()));
    table.many("sdy.manual_computation", ShardyOps::manualComputation);
  }

  /** A border that is already a custom call. */
  static List<Instruction> border(OpSite op, CustomCallTarget border, List<Instruction> operands) {
    boolean enters = border == CustomCallTarget.TO_SHARDS;
    return cross(op, border, operands, op.importer().meshes().shardings(op, enters, operands));
  }

  private static List<Instruction> manualComputation(OpSite op) {
    Builder b = op.b();
    MlirRegion region = op.regions(1).getFirst();
    List<Instruction> parts =
        cross(op, CustomCallTarget.TO_SHARDS, op.operands(), shardings(op, "in_shardings"));
    Computation body =
        b.computation(
            "xla.sdy.manual_computation_body",
            shapesOf(parts),
            (inner, parameters) -> {
              List<Instruction> arguments = new ArrayList<>(parameters);
              for (int i : Axes.range(parts.size())) {
                op.importer()
                    .valueOf(parts.get(i))
                    .ifPresent(it -> arguments.set(i, inner.constant(it)));
              }
              return inner.tuple(op.importer().inline(region, inner, new HashMap<>(), arguments));
            });
    List<Instruction> results = b.unpack(b.make(Opcode.CALL, parts, new Attributes.Call(body)));
    return cross(op, CustomCallTarget.FROM_SHARDS, results, shardings(op, "out_shardings"));
  }

  private static List<Sharding> shardings(OpSite op, String name) {
    OpFields fields = op.fields();
    List<String> manual = fields.texts("manual_axes");
    return fields.elements(name).stream()
        .map(sharding -> op.importer().meshes().sharding(fields.of(sharding), manual))
        .toList();
  }

  private static List<Instruction> cross(
      OpSite op, CustomCallTarget border, List<Instruction> values, List<Sharding> shardings) {
    require(shardings.size() == values.size(), "it needs a sharding for each value");
    return Axes.range(values.size()).stream()
        .map(i -> cross(op, border, values.get(i), shardings.get(i)))
        .toList();
  }

  private static Instruction cross(
      OpSite op, CustomCallTarget border, Instruction value, Sharding sharding) {
    if (value.shape() instanceof TokenShape token) {
      return op.b().zeros(token);
    }
    List<Integer> tiles = sharding.tiles();
    require(
        value.shape() instanceof ArrayShape array && array.rank() == tiles.size(),
        "a sharding must have the rank of its tensor");
    boolean enters = border == CustomCallTarget.TO_SHARDS;
    // Symbolic sizes enter as scalars that all devices share, and must stay known.
    if (enters && tiles.isEmpty() && op.importer().valueOf(value).isPresent()) {
      return value;
    }
    List<Long> own = sizesOf(value);
    List<Long> sizes =
        Axes.range(own.size()).stream()
            .map(
                d ->
                    enters
                        ? own.get(d) / tiles.get(d)
                        : Math.multiplyExact(own.get(d), tiles.get(d)))
            .toList();
    Attributes call =
        new Attributes.CustomCall(
            border.names().getFirst(), CallOptions.of(Map.of()), List.of(), List.of(sharding));
    return op.b().make(Opcode.CUSTOM_CALL, resized(value, sizes), List.of(value), call);
  }
}
