package dev.millrace.frontend.stablehlo;

import static dev.millrace.frontend.stablehlo.Checks.require;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.MlirOperation;
import dev.millrace.frontend.mlir.Region;
import dev.millrace.frontend.mlir.SsaValue;
import dev.millrace.frontend.mlir.Type;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Origin;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Draft;
import dev.millrace.hlo.text.ParseOptions;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Shape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;

/**
 * A StableHLO module, ready to be converted for any sizes of its arguments. It is immutable, so
 * several conversions may run at once. Whoever runs what they give verifies it first.
 */
public final class StableHlo implements Exported {
  private static final String WRAPPED_BY_JAX = "_wrapped_jax_export_main";

  private final Symbols symbols;
  private final MlirOperation entry;
  private final Region body;
  private final ParseOptions options;

  private StableHlo(MlirOperation module, ParseOptions options) {
    this.symbols = new Symbols(module);
    this.entry = symbols.entry();
    this.body = entry.regions().getFirst();
    this.options = options;
    Effort effort = new Effort(options);
    Importer.at(
        entry,
        () -> {
          Axes.join(parameterTypes(), resultTypes()).forEach(it -> TypeShapes.check(it, effort));
          return this;
        });
  }

  /**
   * Takes a {@code builtin.module}.
   *
   * @throws HloException if it has no entry function, or that takes or gives what nothing can hold
   */
  public static StableHlo of(MlirOperation module, ParseOptions options) {
    return new StableHlo(module, options);
  }

  public List<Type> parameterTypes() {
    return body.arguments().stream().map(SsaValue::type).toList();
  }

  public List<Type> resultTypes() {
    return Importer.returned(body).stream().map(SsaValue::type).toList();
  }

  @Override
  public List<Shape> parameterShapes() {
    return Importer.at(
        entry, () -> parameterTypes().stream().map(TypeShapes::symbolicShapeOf).toList());
  }

  @Override
  public List<Shape> resultShapes() {
    return Importer.at(
        entry, () -> resultTypes().stream().map(TypeShapes::symbolicShapeOf).toList());
  }

  @Override
  public List<String> parameterNames() {
    List<String> given = givenParameterNames();
    return Axes.range(given.size()).stream()
        .map(i -> given.get(i).isEmpty() ? "arg" + i : given.get(i))
        .toList();
  }

  /** Each as the framework gave it, or else empty. */
  public List<String> givenParameterNames() {
    // With symbolic sizes JAX's main only computes them, and passes them in front of its arguments.
    List<SsaValue> named =
        symbols
            .findFunction(WRAPPED_BY_JAX)
            .map(Region::arguments)
            .filter(inner -> inner.size() >= body.arguments().size())
            .orElse(body.arguments());
    List<String> names = new ArrayList<>();
    for (SsaValue argument : named.subList(named.size() - body.arguments().size(), named.size())) {
      String name = note("arg_attrs", names.size(), "jax.arg_info");
      names.add(name.isEmpty() ? argument.location().name() : name);
    }
    return List.copyOf(names);
  }

  @Override
  public List<String> resultNames() {
    return Axes.range(Importer.returned(body).size()).stream()
        .map(i -> note("res_attrs", i, "jax.result_info"))
        .toList();
  }

  /** Whether the parameters' types give every size, or a bound for it. */
  public boolean isStatic() {
    return parameterTypes().stream().allMatch(TypeShapes::isSized);
  }

  /** Converts a module that {@link #isStatic}. */
  public HloModule toHlo() {
    return toHlo(
        Importer.at(entry, () -> parameterTypes().stream().map(TypeShapes::shapeOf).toList()));
  }

  @Override
  public HloModule toHlo(List<Shape> arguments) {
    Origin origin = new Origin(entry.line(), entry.column(), List.of());
    Builder builder = new Builder(new Draft(), "result", origin);
    List<String> names = parameterNames();
    List<Instruction> parameters = new ArrayList<>();
    for (Shape shape : arguments) {
      int number = parameters.size();
      String name = number < names.size() ? names.get(number) : "arg" + number;
      parameters.add(builder.named(name, origin).parameter(number, shape));
    }
    Instruction root = Importer.oneOrTuple(builder, inline(builder, parameters));
    return module(builder.draft().finish("main", root));
  }

  /**
   * Adds the entry function's work to a computation, and gives its results. An argument that is a
   * constant counts as known: it may give a size, or choose a branch.
   *
   * @throws HloException with {@link Fault#INVALID_ARGUMENT} if the arguments do not have the
   *     parameters' types, or break one of the module's assertions on their sizes
   */
  public List<Instruction> inline(Builder builder, List<Instruction> arguments) {
    List<Type> types = parameterTypes();
    if (arguments.size() != types.size()) {
      throw wrongArguments(
          "the module takes " + types.size() + " arguments, not " + arguments.size());
    }
    for (int i = 0; i < types.size(); i++) {
      Shape given = arguments.get(i).shape();
      if (!TypeShapes.admits(types.get(i), given)) {
        throw wrongArguments(
            "argument %d (%s) must be %s, not %s"
                .formatted(i, parameterNames().get(i), types.get(i), given));
      }
    }
    Importer importer = new Importer(symbols, new Effort(options));
    return Importer.at(entry, () -> importer.inline(body, builder, new HashMap<>(), arguments));
  }

  @Override
  public HloModule module(Computation main) {
    OpFields fields = new OpFields(symbols.module().attributes(), new Effort(options));
    return Importer.at(
        symbols.module(),
        () -> {
          int replicas = fields.dimension("mhlo.num_replicas", 1);
          int partitions = fields.dimension("mhlo.num_partitions", 1);
          require(replicas > 0 && partitions > 0, "its numbers of devices must be positive");
          // Shardings only advise a partitioner. Without one, a device computes whole arrays.
          return new HloModule(
              fields.text("sym_name", "module"),
              main,
              replicas,
              main.uses(StableHlo::concernsPartitions) ? partitions : 1);
        });
  }

  private static boolean concernsPartitions(Opcode opcode) {
    return opcode.group() == Opcode.Group.COLLECTIVE
        || opcode == Opcode.PARTITION_ID
        || opcode == Opcode.SEND
        || opcode == Opcode.RECV;
  }

  private String note(String list, int index, String key) {
    return entry.attributes().get(list) instanceof Attribute.Array(List<Attribute> all)
            && index < all.size()
            && all.get(index) instanceof Attribute.Dictionary notes
            && notes.entries().get(key) instanceof Attribute.Text(String note)
        ? note
        : "";
  }

  private static HloException wrongArguments(String message) {
    return new HloException(Fault.INVALID_ARGUMENT, message, 0, 0);
  }
}
