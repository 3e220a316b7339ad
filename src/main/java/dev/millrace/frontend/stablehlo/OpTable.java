package dev.millrace.frontend.stablehlo;

import dev.millrace.hlo.Instruction;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;

/** How each operation is converted, by its name. */
final class OpTable {
  private static final OpTable ALL = new OpTable();

  private final Map<String, Function<OpSite, List<Instruction>>> rules = new HashMap<>();

  private OpTable() {
    ElementwiseOps.define(this);
    MovementOps.define(this);
    DynamicOps.define(this);
    ProductOps.define(this);
    ReductionOps.define(this);
    ControlOps.define(this);
    CollectiveOps.define(this);
    EffectOps.define(this);
    CustomCallOps.define(this);
    ChloOps.define(this);
    ShardyOps.define(this);
  }

  /** MHLO, from which both grew, has the operations of StableHLO and a few of CHLO. */
  static Optional<Function<OpSite, List<Instruction>>> find(String name) {
    if (name.startsWith("mhlo.")) {
      String mnemonic = name.substring("mhlo.".length()).replace("topk", "top_k");
      return find("stablehlo." + mnemonic).or(() -> find("chlo." + mnemonic));
    }
    return Optional.ofNullable(ALL.rules.get(name));
  }

  /** Defines an operation with one result. A name without a dialect is StableHLO's. */
  void one(String name, Function<OpSite, Instruction> rule) {
    many(name, site -> List.of(rule.apply(site)));
  }

  void many(String name, Function<OpSite, List<Instruction>> rule) {
    rules.put(name.contains(".") ? name : "stablehlo." + name, rule);
  }
}
