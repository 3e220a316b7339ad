package dev.millrace.frontend.stablehlo;

import static dev.millrace.frontend.stablehlo.Checks.require;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.MlirOperation;
import dev.millrace.frontend.mlir.MlirRegion;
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
import dev.millrace.tensor.TokenShape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * A StableHLO module, ready to be converted for any sizes of its arguments. It is immutable, so
 * several conversions may run at once. Whoever runs what they give verifies it first.
 */
public final class StableHlo implements Exported {
  private static final String WRAPPED_BY_JAX = "_wrapped_jax_export_main";

  private final Symbols symbols;
  private final MlirOperation entry;
  private final MlirRegion body;
  private final ParseOptions options;

  /** So many of the entry's first parameters, and of its first results, are hidden tokens. */
  private final int tokens;

  private StableHlo(MlirOperation module, ParseOptions options, int tokens) {
    this.tokens = tokens;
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
    return new StableHlo(module, options, 0);
  }

  /** The function as Python calls it: without the tokens by which JAX orders its effects. */
  public StableHlo withoutEffectTokens() {
    int count = 0;
    while (count < Math.min(body.arguments().size(), Importer.returned(body).size())
        && notes("arg_attrs", count).containsKey("jax.token")
        && notes("res_attrs", count).containsKey("jax.token")
        && body.arguments().get(count).type() instanceof Type.Token) {
      count++;
    }
    return new StableHlo(symbols.module(), options, count);
  }

  public List<Type> parameterTypes() {
    return body.arguments().stream().skip(tokens).map(SsaValue::type).toList();
  }

  public List<Type> resultTypes() {
    return Importer.returned(body).stream().skip(tokens).map(SsaValue::type).toList();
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
            .map(MlirRegion::arguments)
            .filter(inner -> inner.size() >= body.arguments().size())
            .orElse(body.arguments());
    List<String> names = new ArrayList<>();
    for (SsaValue argument : named.subList(named.size() - body.arguments().size(), named.size())) {
      String name = note("arg_attrs", names.size(), "jax.arg_info");
      names.add(name.isEmpty() ? argument.location().name() : name);
    }
    return List.copyOf(names.subList(tokens, names.size()));
  }

  @Override
  public List<String> resultNames() {
    return Axes.range(tokens, Importer.returned(body).size()).stream()
        .map(i -> note("res_attrs", i, "jax.result_info"))
        .toList();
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
    List<Instruction> all = new ArrayList<>();
    Axes.range(tokens).forEach(_ -> all.add(builder.zeros(TokenShape.INSTANCE)));
    all.addAll(arguments);
    List<Instruction> results =
        Importer.at(
            entry,
            () ->
                new Importer(symbols, new Effort(options))
                    .inline(body, builder, new HashMap<>(), all));
    return results.subList(tokens, results.size());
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
    return notes(list, index).get(key) instanceof Attribute.Text(String note) ? note : "";
  }

  private Map<String, Attribute> notes(String list, int index) {
    return entry.attributes().get(list) instanceof Attribute.Array(List<Attribute> all)
            && index < all.size()
            && all.get(index) instanceof Attribute.Dictionary notes
        ? notes.entries()
        : Map.of();
  }

  private static HloException wrongArguments(String message) {
    return new HloException(Fault.INVALID_ARGUMENT, message, 0, 0);
  }
}
