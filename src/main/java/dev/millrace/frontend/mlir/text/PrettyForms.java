package dev.millrace.frontend.mlir.text;

import static java.util.Map.entry;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.Type;
import dev.millrace.hlo.HloException;
import dev.millrace.tensor.Fault;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Reads an operation's pretty form as the generic one. Most share a grammar: operands and {@code
 * keyword = value} clauses with commas between them, a dictionary, and the types.
 */
final class PrettyForms {
  private static final Set<String> DIALECTS =
      Set.of("builtin", "chlo", "func", "mhlo", "sdy", "stablehlo");

  /** The attribute that a keyword stands for, by keyword or by operation and keyword. */
  private static final Map<String, String> KEYWORDS =
      Map.ofEntries(
          entry("broadcast sizes", "broadcast_sizes"),
          entry("dynamic_iota dim", "iota_dimension"),
          entry("iota dim", "iota_dimension"),
          entry("reverse dims", "dimensions"),
          entry("rng_bit_generator algorithm", "rng_algorithm"),
          entry("transpose dims", "permutation"),
          entry("config", "einsum_config"),
          entry("dim", "dimension"),
          entry("dims", "broadcast_dimensions"),
          entry("distribution", "rng_distribution"),
          entry("high", "edge_padding_high"),
          entry("interior", "interior_padding"),
          entry("length", "fft_length"),
          entry("lhs_dilate", "lhs_dilation"),
          entry("low", "edge_padding_low"),
          entry("pad", "padding"),
          entry("precision", "precision_config"),
          entry("reverse", "window_reversal"),
          entry("rhs_dilate", "rhs_dilation"),
          entry("sizes", "slice_sizes"),
          entry("stride", "window_strides"),
          entry("type", "fft_type"));

  private static final Pattern FORMAT = Pattern.compile("e(\\d{1,9})m(\\d{1,9})");

  private final Cursor in;
  private final TypeReader types;
  private final AttributeReader attributes;
  private final OperationReader operations;
  private final RegionForms regions;
  private final ShardyReader shardy;

  PrettyForms(Cursor in, TypeReader types, AttributeReader attributes, OperationReader operations) {
    this.in = in;
    this.types = types;
    this.attributes = attributes;
    this.operations = operations;
    this.regions = new RegionForms(in, types, attributes, operations);
    this.shardy = new ShardyReader(in);
  }

  void read(Parts op) {
    int dot = op.name().indexOf('.');
    if (dot < 0 || !DIALECTS.contains(op.name().substring(0, dot))) {
      throw new HloException(
          dot < 0 ? Fault.HLO_SYNTAX : Fault.UNSUPPORTED,
          Cursor.quote(op.name()) + " is not an operation of StableHLO, CHLO or Shardy",
          op.place().line(),
          op.place().column());
    }
    switch (op.mnemonic()) {
      case "module" -> regions.module(op);
      case "func" -> regions.function(op);
      case "reduce" -> regions.reduce(op);
      case "while" -> regions.loop(op);
      case "scan" -> regions.scan(op);
      case "manual_computation", "named_computation" -> regions.shardyComputation(op);
      case "constant" -> constant(op);
      case "mesh" -> mesh(op);
      case "return" -> terminator(op);
      case "optimization_barrier" -> barrier(op);
      default -> {
        head(op);
        attributes.optionalDictionary(op.attributes());
        in.expect(':');
        types(op);
      }
    }
  }

  /** What stands between the name and the dictionary. */
  private void head(Parts op) {
    switch (op.mnemonic()) {
      case "call", "custom_call" -> {
        boolean custom = op.mnemonic().equals("custom_call");
        op.set(custom ? "call_target_name" : "callee", new Attribute.Text(in.symbol()));
        op.operands().addAll(operations.operands());
      }
      case "composite" -> {
        op.set("name", new Attribute.Text(in.string()));
        clauses(op);
        operations.optionalRegions(op);
      }
      case "compare" -> {
        op.set("comparison_direction", new Attribute.Text(in.name("a direction such as LT")));
        in.expect(',');
        clauses(op);
      }
      case "convolution" -> {
        op.operands().addAll(operations.operands());
        clauses(op);
      }
      case "get_tuple_element" -> {
        op.operands().add(operations.operand());
        in.expect('[');
        op.set("index", new Attribute.Int(in.integer()));
        in.expect(']');
      }
      case "slice" -> slice(op);
      case "top_k", "topk" -> in.each('(', ')', () -> clause(op));
      default -> {
        if (op.name().startsWith("sdy.")) {
          annotation(op);
        } else {
          clauses(op);
        }
      }
    }
  }

  private void clauses(Parts op) {
    if (in.peek() == '%' || in.atName()) {
      do {
        clause(op);
      } while (in.accept(','));
    }
  }

  private void clause(Parts op) {
    if (in.peek() == '%') {
      op.operands().add(operations.operand());
      return;
    }
    String keyword = in.name("an operand or a keyword");
    if (op.mnemonic().equals("compare")) {
      op.set("compare_type", new Attribute.Text(keyword));
      return;
    }
    in.expect('=');
    switch (keyword) {
      case "batching_dims", "contracting_dims" -> {
        String role = keyword.replace("dims", "dimensions");
        op.set("lhs_" + role, value());
        in.expect('x');
        op.set("rhs_" + role, value());
      }
      case "dim_numbers" -> op.set("dimension_numbers", ConvolutionLabels.read(in));
      case "window" -> in.each('{', '}', () -> clause(op));
      case "format" -> format(op);
      default -> {
        String general = KEYWORDS.getOrDefault(keyword, keyword);
        op.set(KEYWORDS.getOrDefault(op.mnemonic() + " " + keyword, general), value());
      }
    }
  }

  /** A clause's value has no type after it: a colon there starts the operation's types. */
  private Attribute value() {
    if (in.atName()) {
      String word = in.name("a value");
      boolean flag = word.equals("true") || word.equals("false");
      return flag ? new Attribute.Bool(word.equals("true")) : new Attribute.Text(word);
    }
    return switch (in.peek()) {
      case '[' -> new Attribute.Array(in.list('[', ']', this::value));
      case '<' -> attributes.fields('<', '>');
      case '"' -> new Attribute.Text(in.string());
      default -> new Attribute.Int(in.integer());
    };
  }

  private void format(Parts op) {
    int start = in.mark();
    Matcher format = FORMAT.matcher(in.numeral());
    if (!format.matches()) {
      in.seek(start);
      throw in.expected("a format such as e5m10");
    }
    op.set("exponent_bits", new Attribute.Int(Long.parseLong(format.group(1))));
    op.set("mantissa_bits", new Attribute.Int(Long.parseLong(format.group(2))));
  }

  private void slice(Parts op) {
    op.operands().add(operations.operand());
    List<Long> starts = new ArrayList<>();
    List<Long> limits = new ArrayList<>();
    List<Long> strides = new ArrayList<>();
    in.each(
        '[',
        ']',
        () -> {
          starts.add(in.integer());
          in.expect(':');
          limits.add(in.integer());
          strides.add(in.accept(':') ? in.integer() : 1);
        });
    op.set("start_indices", Attribute.Array.ofIntegers(starts));
    op.set("limit_indices", Attribute.Array.ofIntegers(limits));
    op.set("strides", Attribute.Array.ofIntegers(strides));
  }

  /** Shardy's other operations only say where their operand should lie. */
  private void annotation(Parts op) {
    while (in.peek() != ':') {
      if (in.peek() == '%') {
        op.operands().add(operations.operand());
      } else if (in.peek() == '<' || in.peek() == '[' || in.peek() == '{') {
        in.skipBrackets();
      } else if (!in.accept('=') && !in.accept(',') && in.numeral().isEmpty()) {
        throw in.expected("':'");
      }
    }
  }

  /** A signature; or the operands' types and an arrow; or types of which the last is given. */
  private void types(Parts op) {
    if (in.peek() == '(') {
      operations.signature(op);
      return;
    }
    List<Type> written = types.sequence();
    if (in.accept("->")) {
      op.results().addAll(types.results());
    } else if (op.mnemonic().equals("optimization_barrier")) {
      op.results().addAll(written);
    } else if (!op.mnemonic().equals("sharding_group")) {
      op.results().add(written.getLast());
    }
  }

  private void constant(Parts op) {
    if (in.accept('(')) {
      in.expect(')');
      boolean properties = in.accept('<');
      attributes.optionalDictionary(op.attributes());
      if (properties) {
        in.expect('>');
        attributes.optionalDictionary(op.attributes());
      }
      in.expect(':');
      operations.signature(op);
      return;
    }
    attributes.optionalDictionary(op.attributes());
    int start = in.mark();
    Attribute value = attributes.attribute();
    op.set("value", value);
    switch (value) {
      case Attribute.Dense dense -> op.results().add(dense.type());
      case Attribute.Opaque(String name) -> op.results().add(new Type.Other(name));
      default -> throw in.error(Fault.HLO_SYNTAX, start, "expected dense<...> and its type");
    }
  }

  private void mesh(Parts op) {
    op.set("sym_name", new Attribute.Text(in.symbol()));
    in.expect('=');
    op.set("mesh", shardy.mesh());
    attributes.optionalDictionary(op.attributes());
  }

  private void terminator(Parts op) {
    attributes.optionalDictionary(op.attributes());
    if (in.peek() == '%') {
      clauses(op);
      attributes.optionalDictionary(op.attributes());
      in.expect(':');
      types.sequence();
    }
  }

  private void barrier(Parts op) {
    attributes.optionalDictionary(op.attributes());
    if (!in.accept("()")) {
      clauses(op);
      in.expect(':');
      types(op);
    }
  }
}
