package dev.millrace.frontend.stablehlo;

import static dev.millrace.frontend.stablehlo.Checks.invalid;
import static dev.millrace.frontend.stablehlo.Checks.quote;
import static dev.millrace.frontend.stablehlo.Checks.require;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.MlirOperation;
import dev.millrace.frontend.mlir.MlirRegion;
import dev.millrace.tensor.Fault;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** What a module defines by name: its functions and its meshes. */
final class Symbols {
  private final MlirOperation module;
  private final Map<String, MlirOperation> byName = new LinkedHashMap<>();

  Symbols(MlirOperation module) {
    this.module = module;
    if (module.regions().size() != 1) {
      throw module.error(Fault.HLO_INVALID, "expected a module with one region");
    }
    for (MlirOperation defined : module.regions().getFirst().operations()) {
      if (!(defined.attributes().get("sym_name") instanceof Attribute.Text(String name))
          || defined.name().equals(module.name())) {
        throw defined.error(
            Fault.HLO_INVALID, "a program is one module, of functions and meshes with names");
      }
      if (byName.put(name, defined) != null) {
        throw defined.error(Fault.HLO_INVALID, quote("@" + name) + " is defined twice");
      }
    }
  }

  MlirOperation module() {
    return module;
  }

  /** The function named main, or else the only one that is not private. */
  MlirOperation entry() {
    List<MlirOperation> functions = byName.values().stream().filter(Symbols::hasBody).toList();
    MlirOperation main = byName.get("main");
    if (main != null && hasBody(main)) {
      return main;
    }
    Attribute hidden = new Attribute.Text("private");
    List<MlirOperation> visible =
        functions.stream()
            .filter(f -> !hidden.equals(f.attributes().get("sym_visibility")))
            .toList();
    if (visible.size() != 1) {
      throw module.error(
          Fault.HLO_INVALID,
          "expected a function named @main or just one public function, but there are "
              + visible.size());
    }
    return visible.getFirst();
  }

  MlirRegion function(String name) {
    MlirOperation function = named(name);
    require(hasBody(function), quote("@" + name) + " is not a function with a body");
    return function.regions().getFirst();
  }

  Optional<MlirRegion> findFunction(String name) {
    return Optional.ofNullable(byName.get(name)).filter(Symbols::hasBody).map(_ -> function(name));
  }

  MlirOperation named(String name) {
    MlirOperation defined = byName.get(name);
    if (defined == null) {
      throw invalid(quote("@" + name) + " is not defined");
    }
    return defined;
  }

  private static boolean hasBody(MlirOperation defined) {
    return defined.name().equals("func.func")
        && defined.regions().size() == 1
        && !defined.regions().getFirst().operations().isEmpty();
  }
}
