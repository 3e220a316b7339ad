package dev.millrace.frontend.stablehlo;

import static dev.millrace.frontend.stablehlo.Checks.quote;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.MlirOperation;
import dev.millrace.frontend.mlir.MlirRegion;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.stream.Collectors;

/** Lists all that a module uses and Millrace cannot run, so that one refusal tells it. */
final class UnknownOps {
  private static final int MAX_SHOWN = 20;

  private UnknownOps() {}

  static String describe(String reached, MlirOperation module) {
    Map<String, Integer> lines = new LinkedHashMap<>();
    module.regions().getFirst().operations().forEach(function -> collect(function, lines));
    lines.remove(reached);
    String others =
        lines.entrySet().stream()
            .limit(MAX_SHOWN)
            .map(
                it ->
                    quote(it.getKey()) + (it.getValue() > 0 ? " (line " + it.getValue() + ")" : ""))
            .collect(Collectors.joining(", "));
    return "not supported: " + quote(reached) + (others.isEmpty() ? "" : "; nor are " + others);
  }

  private static void collect(MlirOperation holder, Map<String, Integer> lines) {
    for (MlirRegion region : holder.regions()) {
      for (MlirOperation operation : region.operations()) {
        if (operation.attributes().get("call_target_name") instanceof Attribute.Text(String target)
            && !CustomCallOps.knows(target)) {
          lines.putIfAbsent("@" + target, operation.line());
        }
        if (OpTable.find(operation.name()).isEmpty() && !operation.name().endsWith(".return")) {
          lines.putIfAbsent(operation.name(), operation.line());
        }
        collect(operation, lines);
      }
    }
  }
}
