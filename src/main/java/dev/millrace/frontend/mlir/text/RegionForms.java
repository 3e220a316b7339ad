package dev.millrace.frontend.mlir.text;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.MlirOperation;
import dev.millrace.frontend.mlir.MlirRegion;
import dev.millrace.frontend.mlir.SourceLocation;
import dev.millrace.frontend.mlir.SsaValue;
import dev.millrace.frontend.mlir.Type;
import dev.millrace.frontend.mlir.text.OperationReader.Argument;
import dev.millrace.tensor.Fault;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The pretty forms of the operations that hold regions. */
final class RegionForms {
  private final Cursor in;
  private final TypeReader types;
  private final AttributeReader attributes;
  private final OperationReader operations;

  RegionForms(Cursor in, TypeReader types, AttributeReader attributes, OperationReader operations) {
    this.in = in;
    this.types = types;
    this.attributes = attributes;
    this.operations = operations;
  }

  void module(Parts op) {
    if (in.peek() == '@') {
      op.set("sym_name", new Attribute.Text(in.symbol()));
    }
    keywordAttributes(op);
    op.regions().add(operations.region(List.of()));
  }

  void function(Parts op) {
    if (in.atName()) {
      op.set("sym_visibility", new Attribute.Text(in.name("public or private")));
    }
    op.set("sym_name", new Attribute.Text(in.symbol()));
    List<Argument> arguments = new ArrayList<>();
    List<Type> inputs = new ArrayList<>();
    List<Attribute> ofInputs =
        in.list(
            '(',
            ')',
            () -> {
              if (in.peek() != '%') {
                return typeWithAttributes(inputs);
              }
              Map<String, Attribute> entries = new HashMap<>();
              arguments.add(operations.argument(entries));
              inputs.add(arguments.getLast().value().type());
              return new Attribute.Dictionary(entries);
            });
    List<Type> results = new ArrayList<>();
    if (in.accept("->")) {
      if (in.peek() == '(') {
        op.set(
            "res_attrs", new Attribute.Array(in.list('(', ')', () -> typeWithAttributes(results))));
      } else {
        results.add(types.type());
      }
    }
    op.set("arg_attrs", new Attribute.Array(ofInputs));
    op.set("function_type", new Attribute.OfType(new Type.Signature(inputs, results)));
    keywordAttributes(op);
    if (in.peek() == '{') {
      op.regions().add(operations.region(arguments));
    }
  }

  private Attribute typeWithAttributes(List<Type> into) {
    into.add(types.type());
    Map<String, Attribute> entries = new HashMap<>();
    attributes.optionalDictionary(entries);
    return new Attribute.Dictionary(entries);
  }

  /** {@code (%x init: %zero) applies stablehlo.add across dimensions = [1]}, or with a region. */
  void reduce(Parts op) {
    List<SsaValue> initial = new ArrayList<>();
    do {
      in.expect('(');
      op.operands().add(operations.operand());
      in.expectKeyword("init");
      in.expect(':');
      initial.add(operations.operand());
      in.expect(')');
    } while (in.accept(','));
    op.operands().addAll(initial);
    String applied = in.acceptKeyword("applies") ? in.nameOrString("an operation") : "";
    in.expectKeyword("across");
    keyword("dimensions");
    op.set("dimensions", Attribute.Array.ofIntegers(in.list('[', ']', in::integer)));
    signature(op);
    op.regions().add(applied.isEmpty() ? reducer() : applying(applied, initial.getFirst(), op));
  }

  private MlirRegion reducer() {
    in.expectKeyword("reducer");
    List<Argument> left = new ArrayList<>();
    List<Argument> right = new ArrayList<>();
    while (in.accept('(')) {
      left.add(operations.argument());
      in.expect(',');
      right.add(operations.argument());
      in.expect(')');
    }
    left.addAll(right);
    return operations.region(left);
  }

  private static MlirRegion applying(String name, SsaValue initial, Parts op) {
    List<SsaValue> arguments = List.of(new SsaValue(initial.type()), new SsaValue(initial.type()));
    List<SsaValue> result = List.of(new SsaValue(initial.type()));
    return new MlirRegion(
        arguments,
        List.of(
            implied(name, arguments, result, op),
            implied("stablehlo.return", result, List.of(), op)));
  }

  private static MlirOperation implied(
      String name, List<SsaValue> operands, List<SsaValue> gives, Parts by) {
    Cursor.Place at = by.place();
    return new MlirOperation(
        name, operands, gives, Map.of(), List.of(), SourceLocation.UNKNOWN, at.line(), at.column());
  }

  /** <code>(%i = %start) : types cond {...} do {...}</code>. */
  void loop(Parts op) {
    int start = in.mark();
    List<String> names =
        in.list(
            '(',
            ')',
            () -> {
              String name = in.suffix('%');
              in.expect('=');
              op.operands().add(operations.operand());
              return name;
            });
    if (in.accept(':')) {
      op.results().addAll(types.sequence());
    }
    if (op.results().size() != names.size()) {
      throw in.error(Fault.HLO_INVALID, start, "each value that a loop carries needs one type");
    }
    keywordAttributes(op);
    for (String keyword : List.of("cond", "do")) {
      in.expectKeyword(keyword);
      List<Argument> arguments = new ArrayList<>();
      for (Type type : op.results()) {
        arguments.add(new Argument(names.get(arguments.size()), start, new SsaValue(type)));
      }
      op.regions().add(operations.region(arguments));
    }
  }

  /** <code>(%inputs) inits (%carries) dimension=0 {...}</code>. */
  void scan(Parts op) {
    List<SsaValue> inputs = operations.operands();
    in.expectKeyword("inits");
    List<SsaValue> carries = operations.operands();
    op.operands().addAll(inputs);
    op.operands().addAll(carries);
    op.set(
        "operandSegmentSizes",
        Attribute.Array.ofIntegers(List.of((long) inputs.size(), (long) carries.size())));
    keyword("dimension");
    op.set("dimension", new Attribute.Int(in.integer()));
    keywordAttributes(op);
    op.regions().add(operations.region(List.of()));
    signature(op);
  }

  /**
   * <code>(%x) in_shardings=[...] out_shardings=[...] manual_axes={...} (%part: t) {...}</code>.
   */
  void shardyComputation(Parts op) {
    if (in.peek() == '<') {
      in.skipBrackets();
    }
    op.operands().addAll(operations.operands());
    ShardyReader shardy = new ShardyReader(in);
    while (in.atName()) {
      String keyword = in.name("a keyword");
      in.expect('=');
      op.set(keyword, in.peek() == '{' ? shardy.axisNames() : shardy.shardings());
    }
    op.regions().add(operations.region(in.list('(', ')', operations::argument)));
    signature(op);
  }

  private void keyword(String word) {
    in.expectKeyword(word);
    in.expect('=');
  }

  private void keywordAttributes(Parts op) {
    if (in.acceptKeyword("attributes")) {
      attributes.optionalDictionary(op.attributes());
    }
  }

  private void signature(Parts op) {
    attributes.optionalDictionary(op.attributes());
    in.expect(':');
    operations.signature(op);
  }
}
