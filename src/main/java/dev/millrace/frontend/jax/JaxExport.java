package dev.millrace.frontend.jax;

import dev.millrace.frontend.bytecode.BytecodeReader;
import dev.millrace.frontend.stablehlo.Exported;
import dev.millrace.frontend.stablehlo.StableHlo;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Origin;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Draft;
import dev.millrace.hlo.text.ParseOptions;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenShape;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * What {@code Exported.serialize()} wrote. It is called as JAX calls it: with every leaf of its
 * arguments, and without the platform's index and the tokens that its module also takes.
 */
public final class JaxExport implements Exported {
  // The fields of the table Exported.
  private static final int FUNCTION_NAME = 1;
  private static final int IN_TREE = 2;
  private static final int IN_VALUES = 3;
  private static final int OUT_TREE = 4;
  private static final int OUT_VALUES = 5;
  private static final int PLATFORMS = 9;
  private static final int MODULE = 13;
  private static final int CALLING_CONVENTION = 14;
  private static final int KEPT_ARGUMENTS = 15;
  private static final int UNIQUE_VALUES = 19;
  private static final int IN_INDICES = 22;
  private static final int OUT_INDICES = 23;

  private static final int NEWEST_CONVENTION = 10;

  /** Any branch runs on any device. The CPU's leans least on libraries and kernels of its own. */
  private static final List<String> PREFERRED_PLATFORMS = List.of("cpu", "cuda", "rocm");

  private final StableHlo module;
  private final List<String> platforms;
  private final List<Integer> kept;
  private final List<Shape> parameters;
  private final List<Shape> results;
  private final List<String> parameterNames;
  private final List<String> resultNames;

  /** The module's first parameters, which no caller gives. */
  private final List<Shape> hidden;

  private JaxExport(FlatTable file, ParseOptions options) {
    // It lies last in the file.
    file.string(FUNCTION_NAME);
    if (file.shortField(CALLING_CONVENTION) > NEWEST_CONVENTION) {
      throw refusal(
          Fault.UNSUPPORTED,
          "not supported: version %d of jax.export's calling convention; the newest is %d"
              .formatted(file.shortField(CALLING_CONVENTION), NEWEST_CONVENTION));
    }
    platforms = file.strings(PLATFORMS);
    kept = file.shorts(KEPT_ARGUMENTS);
    parameters = shapes(file, IN_INDICES, IN_VALUES);
    results = shapes(file, OUT_INDICES, OUT_VALUES);
    module = StableHlo.of(BytecodeReader.read(file.bytes(MODULE), options), options);
    List<Shape> taken = module.parameterShapes();
    require(taken.size() >= kept.size() && module.resultTypes().size() >= results.size());
    require(kept.stream().allMatch(position -> position < parameters.size()));
    hidden = taken.subList(0, taken.size() - kept.size());
    parameterNames = PyTrees.argumentNames(file.table(IN_TREE), namesInModule());
    List<String> paths = PyTrees.paths(file.table(OUT_TREE));
    require(parameterNames.size() == parameters.size() && paths.size() == results.size());
    // The module's own names have the fields of classes, which the tree only counts.
    List<String> own = withoutTokens(module.resultNames());
    resultNames =
        IntStream.range(0, own.size())
            .mapToObj(i -> own.get(i).isEmpty() ? paths.get(i) : own.get(i))
            .toList();
  }

  public static JaxExport read(MemorySegment bytes, ParseOptions options) {
    if (bytes.byteSize() > Integer.MAX_VALUE - Long.BYTES) {
      throw refusal(Fault.TOO_LARGE, "a jax.export file has at most 2 GiB");
    }
    try {
      return new JaxExport(FlatTable.root(bytes), options);
    } catch (IndexOutOfBoundsException | IllegalArgumentException _) {
      throw refusal(
          Fault.HLO_SYNTAX,
          "the jax.export file is cut off or damaged: it points past its %d bytes or at nothing"
              .formatted(bytes.byteSize()));
    }
  }

  @Override
  public List<String> parameterNames() {
    return parameterNames;
  }

  @Override
  public List<Shape> parameterShapes() {
    return parameters;
  }

  @Override
  public List<String> resultNames() {
    return resultNames;
  }

  @Override
  public List<Shape> resultShapes() {
    return results;
  }

  @Override
  public HloModule toHlo(List<Shape> shapes) {
    Builder builder = new Builder(new Draft(), "result", Origin.NONE);
    List<Instruction> leaves =
        IntStream.range(0, shapes.size())
            .mapToObj(
                i -> builder.named(parameterNames.get(i), Origin.NONE).parameter(i, shapes.get(i)))
            .toList();
    List<Instruction> arguments = new ArrayList<>();
    hidden.forEach(shape -> arguments.add(hiddenArgument(builder, shape)));
    kept.forEach(position -> arguments.add(leaves.get(position)));
    List<Instruction> values = withoutTokens(module.inline(builder, arguments));
    require(
        IntStream.range(0, values.size())
            .allMatch(i -> results.get(i).admits(values.get(i).shape())));
    Instruction root = values.size() == 1 ? values.getFirst() : builder.tuple(values);
    return module.module(builder.draft().finish("main", root));
  }

  @Override
  public HloModule module(Computation main) {
    return module.module(main);
  }

  /** The platform's index, or a token. The first exports had an empty array for a token. */
  private Instruction hiddenArgument(Builder builder, Shape shape) {
    if (shape instanceof ArrayShape array) {
      require(!array.isSymbolic() && array.elementCount() <= 1);
      return builder.filled(array, platformIndex());
    }
    return builder.make(Opcode.AFTER_ALL, TokenShape.INSTANCE, List.of(), Attributes.None.NONE);
  }

  private int platformIndex() {
    return PREFERRED_PLATFORMS.stream()
        .map(platforms::indexOf)
        .filter(index -> index >= 0)
        .findFirst()
        .orElse(0);
  }

  private Map<Integer, String> namesInModule() {
    List<String> given = module.givenParameterNames();
    Map<Integer, String> names = new HashMap<>();
    for (int i = 0; i < kept.size(); i++) {
      names.put(kept.get(i), given.get(hidden.size() + i));
    }
    names.values().removeIf(String::isEmpty);
    return names;
  }

  private <T> List<T> withoutTokens(List<T> ofResults) {
    return ofResults.subList(ofResults.size() - results.size(), ofResults.size());
  }

  /** Newer files list each distinct value once. */
  private static List<Shape> shapes(FlatTable file, int indicesField, int valuesField) {
    List<Integer> indices = file.ints(indicesField);
    Stream<FlatTable> values =
        indices.isEmpty()
            ? file.tables(valuesField).stream()
            : indices.stream().map(file.tables(UNIQUE_VALUES)::get);
    return values.map(AbstractValues::shapeOf).toList();
  }

  private static void require(boolean agreement) {
    if (!agreement) {
      throw refusal(
          Fault.HLO_INVALID,
          "the jax.export file is damaged: its arguments and results are not those of its module");
    }
  }

  private static HloException refusal(Fault fault, String message) {
    return new HloException(fault, message, 0, 0);
  }
}
