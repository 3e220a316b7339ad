package dev.millrace.hlo.text;

import static java.util.Objects.requireNonNull;

import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.text.Syntax.Attribute;
import dev.millrace.hlo.text.Syntax.Statement;
import dev.millrace.tensor.Fault;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;

/** One instruction's attributes. Each is taken once, and whatever is left must be harmless. */
final class AttributeList {
  private static final Set<String> ANNOTATIONS =
      Set.of(
          "api_version",
          "async_execution_thread",
          "async_group_id",
          "backend_config",
          "constrain_layout",
          "cross_program_prefetch_index",
          "custom_call_has_side_effect",
          "domain",
          "frontend_attributes",
          "infeed_config",
          "is_composite",
          "is_cross_program_prefetch",
          "metadata",
          "operand_layout_constraints",
          "origin",
          "outfeed_config",
          "outfeed_shape",
          "output_to_operand_aliasing",
          "parameter_replication",
          "result_accuracy",
          "schedule",
          "sharding",
          "statistics");

  private final Lexer lexer;
  private final Statement statement;
  private final Map<String, Computation> computations;
  private final UnsupportedFeatures unsupported;
  private final Map<String, Attribute> left = new LinkedHashMap<>();

  AttributeList(
      Lexer lexer,
      Statement statement,
      Map<String, Computation> computations,
      UnsupportedFeatures unsupported) {
    this.lexer = lexer;
    this.statement = statement;
    this.computations = computations;
    this.unsupported = unsupported;
    statement.attributes().forEach(attribute -> left.put(attribute.key(), attribute));
    left.remove(SyntaxParser.CONTROL_PREDECESSORS);
  }

  boolean has(String key) {
    return left.containsKey(key);
  }

  void ignore(String key) {
    left.remove(key);
  }

  /** Takes an attribute, with the lexer placed at its value for {@code reader}. */
  <T> T required(String key, Supplier<T> reader) {
    Attribute attribute = take(key);
    lexer.seek(attribute.valueStart());
    T value = reader.get();
    if (lexer.offset() < attribute.valueEnd()) {
      throw lexer.expected("the end of " + key);
    }
    return value;
  }

  <T> T optional(String key, Supplier<T> reader, T absent) {
    return has(key) ? required(key, reader) : absent;
  }

  boolean flag(String key) {
    return optional(key, lexer::booleanValue, false);
  }

  List<Integer> dimensions(String key) {
    return optional(key, lexer::intList, List.of());
  }

  /** Reads the name of one of an enum's constants, in either case. */
  <E extends Enum<E>> E constant(Class<E> kind) {
    int start = lexer.mark();
    String name = lexer.numeral();
    for (E constant : kind.getEnumConstants()) {
      if (constant.name().equalsIgnoreCase(name)) {
        return constant;
      }
    }
    lexer.seek(start);
    throw lexer.expected("one of " + Arrays.toString(kind.getEnumConstants()));
  }

  Computation computation(String key) {
    return computations(key).getFirst();
  }

  List<Computation> computations(String key) {
    return take(key).references().stream()
        .map(reference -> requireNonNull(computations.get(reference.name())))
        .toList();
  }

  void unsupported(String feature) {
    unsupported.add(statement.opcodeOffset(), feature);
  }

  HloException invalid(String message) {
    return lexer.error(
        Fault.HLO_INVALID,
        statement.offset(),
        statement.opcode() + " " + Lexer.quote(statement.name()) + ": " + message);
  }

  /** What was not taken, as written. Anything that might change the value is unsupported. */
  List<String> annotations() {
    List<String> annotations = new ArrayList<>();
    left.forEach(
        (key, attribute) -> {
          if (ANNOTATIONS.contains(key)) {
            annotations.add(key + "=" + lexer.slice(attribute.valueStart(), attribute.valueEnd()));
          } else {
            unsupported.add(
                attribute.offset(), "attribute " + Lexer.quote(key) + " of " + statement.opcode());
          }
        });
    return annotations;
  }

  private Attribute take(String key) {
    Attribute attribute = left.remove(key);
    if (attribute == null) {
      throw invalid("expected the attribute " + key);
    }
    return attribute;
  }
}
