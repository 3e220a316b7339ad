package dev.millrace.frontend.mlir.text;

import dev.millrace.frontend.mlir.Type;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;

/** Reads types. One that has no counterpart here is kept by name, for a refusal that needs it. */
final class TypeReader {
  private static final Pattern OTHER_SCALAR =
      Pattern.compile("[su]?i\\d++|f\\d++(E\\w++)?|tf32|none");

  private final Cursor in;
  private final Map<String, Type> aliases = new HashMap<>();
  private final Map<String, Type> scalars = new HashMap<>();
  // A module repeats a few tensor types very often.
  private final Map<Type.Tensor, Type.Tensor> tensors = new HashMap<>();

  TypeReader(Cursor in) {
    this.in = in;
  }

  void define(String alias, Type type) {
    aliases.put(alias, type);
  }

  Type type() {
    if (in.peek() == '(') {
      return signature();
    }
    in.descend();
    Type type = in.peek() == '!' ? ofDialect() : builtIn();
    in.ascend();
    return type;
  }

  Type.Signature signature() {
    List<Type> inputs = in.list('(', ')', this::type);
    in.expect("->");
    return new Type.Signature(inputs, results());
  }

  /** What follows an arrow. */
  List<Type> results() {
    return in.peek() == '(' ? in.list('(', ')', this::type) : List.of(type());
  }

  /** One type or more, with commas between them. */
  List<Type> sequence() {
    List<Type> types = new ArrayList<>();
    do {
      types.add(type());
    } while (in.accept(','));
    return types;
  }

  private Type ofDialect() {
    int start = in.mark();
    String name = in.suffix('!');
    if (name.indexOf('.') < 0 && in.adjacent() != '<') {
      Type aliased = aliases.get(name);
      if (aliased == null) {
        throw in.error(Fault.HLO_INVALID, start, Cursor.quote("!" + name) + " is not defined");
      }
      return aliased;
    }
    return switch (name) {
      case "stablehlo.token", "mhlo.token" -> new Type.Token();
      case "stablehlo.future" -> new Type.Future(in.list('<', '>', this::type));
      default -> other("!" + name);
    };
  }

  private Type builtIn() {
    int start = in.mark();
    String name = in.name("a type");
    return switch (name) {
      case "tensor" -> tensor();
      case "tuple" -> new Type.Tuple(in.list('<', '>', this::type));
      case "complex" -> complex();
      case "memref", "vector" -> other(name);
      default -> scalars.computeIfAbsent(name, _ -> scalar(name, start));
    };
  }

  private Type other(String name) {
    if (in.adjacent() == '<') {
      in.skipBrackets();
    }
    return new Type.Other(name);
  }

  private Type scalar(String name, int start) {
    String spelling =
        switch (name) {
          case "i1" -> "pred";
          case "index" -> "s64";
          default -> name.replaceFirst("^s?i", "s").replaceFirst("^ui", "u");
        };
    Optional<ElementType> known = ElementType.named(spelling.toLowerCase(Locale.ROOT));
    boolean numeric = OTHER_SCALAR.matcher(name).matches();
    if (known.isPresent() && (numeric || name.equals("bf16") || name.equals("index"))) {
      return new Type.Scalar(known.get());
    }
    if (!numeric) {
      in.seek(start);
      throw in.expected("a type");
    }
    return new Type.Other(name);
  }

  private Type complex() {
    in.expect('<');
    Type part = type();
    in.expect('>');
    return switch (part) {
      case Type.Scalar(ElementType type) when type == ElementType.F32 ->
          new Type.Scalar(ElementType.C64);
      case Type.Scalar(ElementType type) when type == ElementType.F64 ->
          new Type.Scalar(ElementType.C128);
      default -> new Type.Other("complex of other parts than f32 or f64");
    };
  }

  private Type tensor() {
    in.expect('<');
    boolean unranked = in.accept("*x");
    List<Long> dimensions = new ArrayList<>();
    while (in.peek() == '?' || Cursor.isDigit(in.peek())) {
      dimensions.add(size());
      in.expect('x');
    }
    Type element = type();
    List<Long> bounds = List.of();
    if (in.accept(',')) {
      String encoding = in.suffix('#');
      if (encoding.endsWith("hlo.bounds")) {
        bounds = in.list('<', '>', this::size);
      } else if (encoding.endsWith("hlo.type_extensions")) {
        in.expect('<');
        in.expectKeyword("bounds");
        in.expect('=');
        bounds = in.list('[', ']', this::size);
        in.expect('>');
      } else {
        element = other("a tensor with the encoding #" + encoding);
      }
    }
    in.expect('>');
    return switch (element) {
      case Type.Other other -> other;
      case Type.Scalar(ElementType type) when !unranked ->
          tensors.computeIfAbsent(new Type.Tensor(type, dimensions, bounds), first -> first);
      default -> new Type.Other(unranked ? "an unranked tensor" : "a tensor of tensors or tokens");
    };
  }

  private long size() {
    return in.accept('?') ? Type.Tensor.DYNAMIC : in.integer();
  }
}
