package dev.millrace.engine;

import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.Signature;
import dev.millrace.tensor.TupleShape;
import dev.millrace.tensor.format.ArchiveNames;
import dev.millrace.tensor.format.JsonLiteralReader;
import dev.millrace.tensor.format.ParameterNames;
import dev.millrace.tensor.format.ReadBudget;
import dev.millrace.tensor.format.Refusals;
import dev.millrace.tensor.format.UncheckedValue;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.BiFunction;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;

/** The arguments of one replica as they came: by position, by name, or some of each. */
public final class GivenArguments {
  private final SortedMap<Integer, UncheckedValue> byPosition = new TreeMap<>();
  private final SequencedMap<String, UncheckedValue> byName = new LinkedHashMap<>();
  private final Set<String> fromFiles = new HashSet<>();
  private final List<UncheckedValue> inOrder = new ArrayList<>();

  public boolean isEmpty() {
    return byPosition.isEmpty() && byName.isEmpty() && inOrder.isEmpty();
  }

  /** Reads an array of literals, or an object of them by name. */
  public void read(JsonParser json, ReadBudget budget) {
    JsonLiteralReader literals = new JsonLiteralReader(json, budget);
    if (json.currentToken() != JsonToken.START_OBJECT) {
      literals.readList(index -> "argument " + index).forEach(this::append);
      return;
    }
    for (String name; (name = json.nextName()) != null; ) {
      json.nextToken();
      put(name, Refusals.at("argument " + Refusals.quote(name), literals::read));
    }
  }

  /** A value for the next parameter that has none from elsewhere. */
  public void append(UncheckedValue value) {
    inOrder.add(value);
  }

  public void put(int position, UncheckedValue value) {
    if (byPosition.put(position, value) != null) {
      throw Refusals.invalid("argument " + position + " is given twice");
    }
  }

  public void put(String name, UncheckedValue value) {
    if (byName.put(name, value) != null) {
      throw Refusals.invalid("argument " + Refusals.quote(name) + " is given twice");
    }
  }

  /** Takes a file that holds all the arguments. */
  public void putFile(UncheckedValue file) {
    if (file instanceof UncheckedValue.Archive archive) {
      archive.entries().forEach(this::put);
      fromFiles.addAll(archive.entries().keySet());
    } else {
      append(file);
    }
  }

  /**
   * Leaves out the entries of files that name no parameter, as a checkpoint has many, and returns
   * their names. A file of which nothing is left is the wrong file.
   */
  public List<String> dropUnused(Signature signature) {
    if (holdsLeavesOfTuples(signature)) {
      return List.of();
    }
    List<String> unused = new ParameterNames(signature).unusedAmong(fromFiles);
    unused.forEach(byName::remove);
    return unused;
  }

  /**
   * The values by position, checked against their parameters. Some may be missing.
   *
   * @param bound the parameters that values in order pass over, unless there is one for each
   */
  public SortedMap<Integer, Value> finish(
      Signature signature, Set<Integer> bound, UncheckedValue.Builder<Value> values) {
    return finish(signature, bound, (draft, shape) -> draft.finish(shape, values));
  }

  /** The same, where nothing is bound and every value must lie on the host. */
  public SortedMap<Integer, Value> finish(Signature signature) {
    return finish(signature, Set.of(), (draft, shape) -> Value.of(draft.toLiteral(shape)));
  }

  /** The shape of each argument, so that those that are not among the finished can be made up. */
  public static List<Shape> shapesOfAll(
      Map<Integer, Value> finished, Signature signature, Map<String, Long> dimensions) {
    Map<Integer, Shape> shapes = new TreeMap<>();
    finished.forEach((position, value) -> shapes.put(position, value.shape()));
    return signature.argumentShapes(shapes, dimensions);
  }

  private SortedMap<Integer, Value> finish(
      Signature signature, Set<Integer> bound, BiFunction<UncheckedValue, Shape, Value> finisher) {
    SortedMap<Integer, Value> finished = new TreeMap<>();
    place(signature, bound)
        .forEach(
            (position, draft) -> {
              try {
                finished.put(position, finisher.apply(draft, signature.parameters().get(position)));
              } catch (MillraceException e) {
                String name = signature.parameterNames().get(position);
                throw Refusals.at("argument " + position + " (" + name + ")", e);
              }
            });
    return finished;
  }

  private Map<Integer, UncheckedValue> place(Signature signature, Set<Integer> bound) {
    int count = signature.parameters().size();
    SortedMap<Integer, UncheckedValue> placed = new TreeMap<>(byPosition);
    if (!placed.isEmpty() && placed.lastKey() >= count) {
      throw tooMany(signature, "there is no argument " + placed.lastKey());
    }
    if (holdsLeavesOfTuples(signature)) {
      UncheckedValue nested =
          ArchiveNames.nest(
              new UncheckedValue.Archive(byName), new TupleShape(signature.parameters()));
      ((UncheckedValue.Tuple) nested).elements().forEach(draft -> placed.put(placed.size(), draft));
    } else if (!byName.isEmpty()) {
      ParameterNames names = new ParameterNames(signature);
      byName.forEach(
          (name, draft) -> {
            if (placed.put(names.position(name), draft) != null) {
              throw Refusals.invalid("argument " + Refusals.quote(name) + " is given twice");
            }
          });
    }
    boolean complete = inOrder.size() + placed.size() == count;
    int position = 0;
    for (UncheckedValue draft : inOrder) {
      while (placed.containsKey(position) || (!complete && bound.contains(position))) {
        position++;
      }
      if (position >= count) {
        throw tooMany(signature, inOrder.size() + " came");
      }
      placed.put(position, draft);
    }
    return placed;
  }

  /** A file cannot nest, so it numbers the arrays within tuple parameters one by one. */
  private boolean holdsLeavesOfTuples(Signature signature) {
    List<Shape> parameters = signature.parameters();
    return byPosition.isEmpty()
        && !byName.isEmpty()
        && !parameters.stream().allMatch(ArrayShape.class::isInstance)
        && byName.size() == new TupleShape(parameters).leaves().size()
        && byName.keySet().stream().allMatch(name -> name.startsWith("arr_"));
  }

  private static MillraceException tooMany(Signature signature, String what) {
    return Refusals.invalid(
        "the module takes %d arguments, but %s; its signature is %s"
            .formatted(signature.parameters().size(), what, signature));
  }
}
