package dev.millrace.frontend.stablehlo;

import dev.millrace.frontend.mlir.MlirOperation;
import dev.millrace.frontend.mlir.MlirRegion;
import dev.millrace.frontend.mlir.SsaValue;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayLiteral;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * The values that regions use from outside. An HLO computation sees only its parameters, so these
 * are passed in, except that known ones are written again inside, where they stay known.
 */
final class Captures {
  private final Importer importer;
  private final Map<SsaValue, ArrayLiteral> constants = new LinkedHashMap<>();
  private final Map<SsaValue, Instruction> passed = new LinkedHashMap<>();

  private Captures(Importer importer) {
    this.importer = importer;
  }

  static Captures of(OpSite site, List<MlirRegion> regions) {
    Captures captures = new Captures(site.importer());
    regions.forEach(region -> captures.collect(region, site.values()));
    return captures;
  }

  private void collect(MlirRegion region, Map<SsaValue, Instruction> outside) {
    for (MlirOperation operation : region.operations()) {
      importer.effort().spend(1 + operation.operands().size());
      for (SsaValue operand : operation.operands()) {
        Instruction value = outside.get(operand);
        if (value != null) {
          importer
              .valueOf(value)
              .ifPresentOrElse(
                  known -> constants.put(operand, known), () -> passed.put(operand, value));
        }
      }
      operation.regions().forEach(inner -> collect(inner, outside));
    }
  }

  List<Instruction> passed() {
    return List.copyOf(passed.values());
  }

  /**
   * Converts one of the regions in a computation of its own.
   *
   * @param received what stands there for the values that are {@link #passed}
   */
  List<Instruction> inline(
      MlirRegion region, Builder inner, List<Instruction> arguments, List<Instruction> received) {
    Map<SsaValue, Instruction> values = new HashMap<>();
    passed.keySet().forEach(value -> values.put(value, received.get(values.size())));
    constants.forEach((value, literal) -> values.put(value, inner.constant(literal)));
    return importer.inline(region, inner, values, arguments);
  }
}
