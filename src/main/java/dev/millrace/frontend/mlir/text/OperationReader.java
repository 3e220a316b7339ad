package dev.millrace.frontend.mlir.text;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.MlirOperation;
import dev.millrace.frontend.mlir.MlirRegion;
import dev.millrace.frontend.mlir.SsaValue;
import dev.millrace.frontend.mlir.Type;
import dev.millrace.hlo.Interruption;
import dev.millrace.hlo.text.ParseOptions;
import dev.millrace.tensor.Fault;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Reads operations and regions, and resolves the names of values. */
final class OperationReader {
  /** A region's argument, before the region is open. */
  record Argument(String name, int offset, SsaValue value) {}

  /** {@code %name}, or {@code %name:count}, in front of an operation. */
  private record Results(String name, int offset, long count) {}

  private final Cursor in;
  private final TypeReader types;
  private final AttributeReader attributes;
  private final LocationReader locations;
  private final PrettyForms pretty;
  private final ParseOptions.Limit limit;
  private final Map<String, String> names = new HashMap<>();
  private final Deque<Map<String, List<SsaValue>>> scopes = new ArrayDeque<>();
  private int count;

  OperationReader(
      Cursor in,
      TypeReader types,
      AttributeReader attributes,
      LocationReader locations,
      ParseOptions.Limit limit) {
    this.in = in;
    this.types = types;
    this.attributes = attributes;
    this.locations = locations;
    this.limit = limit;
    this.pretty = new PrettyForms(in, types, attributes, this);
    scopes.push(new HashMap<>());
  }

  MlirOperation operation() {
    Interruption.check();
    int start = in.mark();
    if (++count > limit.maximum()) {
      throw in.error(Fault.TOO_LARGE, start, limit.exceededBy("the number of operations"));
    }
    Cursor.Place place = in.place(start);
    List<Results> groups = resultNames();
    long named = groups.stream().mapToLong(Results::count).sum();
    boolean generic = in.peek() == '"';
    Parts parts = new Parts(qualified(in.nameOrString("an operation")), place);
    if (generic) {
      generic(parts);
    } else {
      pretty.read(parts);
    }
    if (!groups.isEmpty() && named != parts.results().size()) {
      throw in.error(
          Fault.HLO_INVALID,
          start,
          named + " results are named, but the type gives " + parts.results().size());
    }
    List<SsaValue> results = parts.results().stream().map(SsaValue::new).toList();
    int next = 0;
    for (Results group : groups) {
      define(group.name(), group.offset(), results.subList(next, next + (int) group.count()));
      next += (int) group.count();
    }
    return new MlirOperation(
        parts.name(),
        parts.operands(),
        results,
        parts.attributes(),
        parts.regions(),
        locations.optional(),
        place.line(),
        place.column());
  }

  private String qualified(String name) {
    return switch (name) {
      case "module" -> "builtin.module";
      case "call" -> "func.call";
      case "return" -> "func.return";
      default -> names.computeIfAbsent(name, first -> first);
    };
  }

  private List<Results> resultNames() {
    List<Results> groups = new ArrayList<>();
    if (in.peek() == '%') {
      do {
        int start = in.mark();
        String name = in.suffix('%');
        long size = in.accept(':') ? Math.clamp(in.integer(), 0, Integer.MAX_VALUE) : 1;
        groups.add(new Results(name, start, size));
      } while (in.accept(','));
      in.expect('=');
    }
    return groups;
  }

  private void generic(Parts parts) {
    parts.operands().addAll(operands());
    if (in.accept('<')) {
      attributes.optionalDictionary(parts.attributes());
      in.expect('>');
    }
    optionalRegions(parts);
    attributes.optionalDictionary(parts.attributes());
    in.expect(':');
    signature(parts);
  }

  void optionalRegions(Parts parts) {
    if (in.accept('(')) {
      do {
        parts.regions().add(region(List.of()));
      } while (in.accept(','));
      in.expect(')');
    }
  }

  /** Reads {@code (operand types) -> result types}. */
  void signature(Parts parts) {
    int start = in.mark();
    Type.Signature signature = types.signature();
    List<Type> written = signature.inputs();
    if (written.size() != parts.operands().size()) {
      throw in.error(
          Fault.HLO_INVALID,
          start,
          "these are " + written.size() + " types for " + parts.operands().size() + " operands");
    }
    for (int i = 0; i < written.size(); i++) {
      if (parts.operands().get(i).type() instanceof Type.Tensor actual
          && written.get(i) instanceof Type.Tensor expected
          && !actual.equals(expected)) {
        throw in.error(
            Fault.HLO_INVALID,
            start,
            "operand " + i + " is " + actual + ", but is written as " + expected);
      }
    }
    parts.results().addAll(signature.results());
  }

  List<SsaValue> operands() {
    return in.list('(', ')', this::operand);
  }

  SsaValue operand() {
    int start = in.mark();
    String name = in.suffix('%');
    long index = in.adjacent() == '#' && in.accept('#') ? in.integer() : 0;
    for (Map<String, List<SsaValue>> scope : scopes) {
      List<SsaValue> values = scope.get(name);
      if (values != null && index >= 0 && index < values.size()) {
        return values.get((int) index);
      }
      if (values != null) {
        throw in.error(
            Fault.HLO_INVALID, start, Cursor.quote("%" + name) + " has no result " + index);
      }
    }
    throw in.error(Fault.HLO_INVALID, start, Cursor.quote("%" + name) + " is not defined");
  }

  Argument argument() {
    return argument(new HashMap<>());
  }

  /** Reads <code>%name: type {attributes} loc(...)</code>. */
  Argument argument(Map<String, Attribute> itsAttributes) {
    int start = in.mark();
    String name = in.suffix('%');
    in.expect(':');
    Type type = types.type();
    attributes.optionalDictionary(itsAttributes);
    return new Argument(name, start, new SsaValue(type, locations.optional()));
  }

  /** A region, whose arguments were either written in front of it or follow a block's label. */
  MlirRegion region(List<Argument> written) {
    in.expect('{');
    in.descend();
    scopes.push(new HashMap<>());
    List<Argument> arguments = written;
    if (in.peek() == '^' && written.isEmpty()) {
      in.suffix('^');
      arguments = in.peek() == '(' ? in.list('(', ')', this::argument) : List.of();
      in.expect(':');
    }
    arguments.forEach(each -> define(each.name(), each.offset(), List.of(each.value())));
    List<MlirOperation> operations = new ArrayList<>();
    while (!in.accept('}')) {
      if (in.peek() == '^') {
        throw in.error(Fault.UNSUPPORTED, in.mark(), "a region of StableHLO has only one block");
      }
      operations.add(operation());
    }
    scopes.pop();
    in.ascend();
    return new MlirRegion(arguments.stream().map(Argument::value).toList(), operations);
  }

  private void define(String name, int offset, List<SsaValue> values) {
    if (scopes.element().put(name, values) != null) {
      throw in.error(Fault.HLO_INVALID, offset, Cursor.quote("%" + name) + " is defined twice");
    }
  }
}
