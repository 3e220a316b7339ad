package dev.millrace.frontend.stablehlo;

import static dev.millrace.frontend.stablehlo.Checks.invalid;
import static dev.millrace.frontend.stablehlo.Checks.quote;
import static dev.millrace.frontend.stablehlo.Checks.require;
import static java.util.Collections.nCopies;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.Type;
import dev.millrace.hlo.Mesh;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.MillraceException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Gatherers;
import java.util.stream.LongStream;

/**
 * An operation's attributes, or the fields of one of them, by type. Each accessor takes every
 * spelling that text and bytecode have had, and a list that is left out is empty.
 */
record OpFields(Map<String, Attribute> entries, Effort effort) {
  /** Enough for the pairs of a permutation on the largest mesh. */
  private static final int MAX_ENTRIES = 4 * Mesh.MAX_DEVICES;

  boolean has(String name) {
    return entries.containsKey(name);
  }

  Attribute get(String name) {
    Attribute attribute = entries.get(name);
    if (attribute == null) {
      throw invalid("expected the attribute " + name);
    }
    return attribute;
  }

  /** The fields of a structure. Pretty forms and VHLO spread them among the other attributes. */
  OpFields structure(String name) {
    return entries.get(name) instanceof Attribute.Dictionary fields ? of(fields) : this;
  }

  OpFields dictionary(String name) {
    return has(name) ? of(get(name)) : new OpFields(Map.of(), effort);
  }

  OpFields of(Attribute dictionary) {
    return new OpFields(
        dictionary instanceof Attribute.Dictionary fields ? fields.entries() : Map.of(), effort);
  }

  long integer(String name) {
    return integer(name, get(name));
  }

  long integer(String name, long absent) {
    return has(name) ? integer(name) : absent;
  }

  int dimension(String name) {
    return narrow(integer(name));
  }

  int dimension(String name, int absent) {
    return narrow(integer(name, absent));
  }

  boolean flag(String name) {
    return integer(name, 0) != 0;
  }

  double real(String name) {
    if (get(name) instanceof Attribute.Real(double value)) {
      return value;
    }
    throw wrong(name, "a float");
  }

  String text(String name) {
    return text(name, get(name));
  }

  String text(String name, String absent) {
    return entries.get(name) instanceof Attribute.Text(String value) ? value : absent;
  }

  List<String> texts(String name) {
    return elements(name).stream().map(element -> text(name, element)).toList();
  }

  /** The case of an enum, which HLO's name may give a prefix. */
  <E extends Enum<E>> E choice(String name, String prefix, Class<E> kind) {
    String written = text(name);
    return Arrays.stream(kind.getEnumConstants())
        .filter(constant -> constant.name().equals(prefix + written))
        .findFirst()
        .orElseThrow(() -> invalid(name + " cannot be " + quote(written)));
  }

  List<Attribute> elements(String name) {
    return has(name) ? elements(name, get(name)) : List.of();
  }

  List<Attribute> elements(String name, Attribute list) {
    if (list instanceof Attribute.Array(List<Attribute> elements)) {
      effort.spend(elements.size());
      return elements;
    }
    throw wrong(name, "a list");
  }

  /** A vector, or a matrix in row-major order. */
  List<Long> longs(String name) {
    if (entries.get(name) instanceof Attribute.Dense dense) {
      return longs(name, dense);
    }
    List<Long> values = new ArrayList<>();
    for (Attribute element : elements(name)) {
      List<Attribute> row =
          element instanceof Attribute.Array ? elements(name, element) : List.of(element);
      row.forEach(entry -> values.add(integer(name, entry)));
    }
    return List.copyOf(values);
  }

  /** Exactly so many values, which are all {@code absent} if none are given. */
  List<Long> longs(String name, int count, long absent) {
    List<Long> values = longs(name);
    if (values.isEmpty()) {
      return nCopies(count, absent);
    }
    require(values.size() == count, name + " must have " + count + " entries");
    return values;
  }

  List<Integer> dimensions(String name) {
    List<Long> values = longs(name);
    require(values.size() <= Type.Tensor.MAX_RANK, name + " names too many dimensions");
    return values.stream().map(OpFields::narrow).toList();
  }

  /** A matrix of ids, without the negative ones that pad its rows. */
  List<List<Integer>> rows(String name) {
    List<Long> values = longs(name);
    if (values.isEmpty()) {
      return List.of();
    }
    if (!(get(name) instanceof Attribute.Dense dense) || dense.type().dimensions().size() != 2) {
      throw wrong(name, "a matrix");
    }
    return values.stream()
        .map(OpFields::narrow)
        .gather(Gatherers.windowFixed(narrow(dense.type().dimensions().getLast())))
        .map(row -> row.stream().filter(id -> id != -1).toList())
        .toList();
  }

  /** What does not fit is out of range for its use as well, so it is only clamped. */
  static int narrow(long value) {
    return Math.clamp(value, Integer.MIN_VALUE, Integer.MAX_VALUE);
  }

  private List<Long> longs(String name, Attribute.Dense dense) {
    long count = ArrayShape.of(dense.type().element(), dense.type().dimensions()).elementCount();
    ArrayLiteral values = dense.values();
    if (count > MAX_ENTRIES || (count > 0 && values.type().componentType().isFloat())) {
      throw wrong(name, "at most " + MAX_ENTRIES + " integers");
    }
    effort.spend(count);
    boolean splat = values.positions() == 1;
    return LongStream.range(0, count).mapToObj(i -> values.getLong(splat ? 0 : i)).toList();
  }

  private static long integer(String name, Attribute attribute) {
    return switch (attribute) {
      case Attribute.Int number -> number.value();
      case Attribute.Bool(boolean value) -> value ? 1 : 0;
      default -> throw wrong(name, "an integer");
    };
  }

  private static String text(String name, Attribute attribute) {
    if (attribute instanceof Attribute.Text(String value)) {
      return value;
    }
    throw wrong(name, "a string, a symbol or the case of an enum");
  }

  private static MillraceException wrong(String name, String expected) {
    return invalid("its attribute " + name + " must hold " + expected);
  }
}
