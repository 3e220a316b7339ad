package dev.millrace.frontend.mlir.text;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.Type;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.FloatFormat;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Reads attributes: MLIR's own, and those of dialects that a conversion needs. */
final class AttributeReader {
  /** Those written as {@code #stablehlo.gather<field = value, ...>}, less their dialect. */
  private static final Set<String> STRUCTURES =
      Set.of(
          "axis_ref",
          "channel_handle",
          "dot",
          "dot_algorithm",
          "gather",
          "mesh",
          "mesh_axis",
          "ragged_dot",
          "replica_group_mesh_axes",
          "scatter");

  private static final Attribute TRUE = new Attribute.Bool(true);

  private final Cursor in;
  private final TypeReader types;
  private final ElementsReader elements;
  private final ShardyReader shardy;
  private final Map<String, Attribute> aliases = new HashMap<>();

  AttributeReader(Cursor in, TypeReader types, ElementsReader elements) {
    this.in = in;
    this.types = types;
    this.elements = elements;
    this.shardy = new ShardyReader(in);
  }

  void define(String alias, Attribute attribute) {
    aliases.put(alias, attribute);
  }

  Attribute attribute() {
    char c = in.peek();
    return switch (c) {
      case '"' -> new Attribute.Text(in.string());
      case '@' -> new Attribute.Text(in.symbol());
      case '[' -> new Attribute.Array(in.list('[', ']', this::attribute));
      case '{' -> fields('{', '}');
      case '#' -> ofDialect();
      case '(', '!' -> new Attribute.OfType(types.type());
      default -> c == '-' || Cursor.isDigit(c) ? number() : named();
    };
  }

  /** Adds the entries of a dictionary, if one stands here. */
  void optionalDictionary(Map<String, Attribute> into) {
    if (in.peek() == '{') {
      in.each('{', '}', () -> field(into));
    }
  }

  Attribute.Dictionary fields(char open, char close) {
    Map<String, Attribute> entries = new HashMap<>();
    in.each(open, close, () -> field(entries));
    return new Attribute.Dictionary(entries);
  }

  private void field(Map<String, Attribute> into) {
    int start = in.mark();
    String name = in.nameOrString("the name of an attribute");
    if (name.equals("sub_axis_info") && in.accept('=')) {
      shardy.subAxis(into);
    } else if (into.put(name, in.accept('=') ? attribute() : TRUE) != null) {
      throw in.error(Fault.HLO_INVALID, start, Cursor.quote(name) + " is given twice");
    }
  }

  private Attribute named() {
    int start = in.mark();
    String word = in.name("an attribute");
    return switch (word) {
      case "true", "unit" -> TRUE;
      case "false" -> new Attribute.Bool(false);
      case "dense" -> elements.dense();
      case "dense_resource" -> elements.resource();
      case "array" -> array();
      case "loc", "affine_map", "affine_set", "strided", "sparse" -> {
        in.skipBrackets();
        if (in.accept(':')) {
          types.type();
        }
        yield new Attribute.Opaque(word);
      }
      default -> {
        in.seek(start);
        yield new Attribute.OfType(types.type());
      }
    };
  }

  private Attribute array() {
    in.expect('<');
    ElementType type = numberType();
    List<Attribute> values = new ArrayList<>();
    if (in.accept(':')) {
      do {
        values.add(number(type));
      } while (in.accept(','));
    }
    in.expect('>');
    return new Attribute.Array(values);
  }

  /** A number, and the type that may follow it. */
  private Attribute number() {
    int start = in.mark();
    ElementType type = in.numeral().contains(".") ? ElementType.F64 : ElementType.S64;
    if (in.accept(':')) {
      type = numberType();
    }
    int end = in.mark();
    in.seek(start);
    Attribute number = number(type);
    in.seek(end);
    return number;
  }

  private Attribute number(ElementType type) {
    long bits = elements.bits(type);
    if (type.isFloat()) {
      return new Attribute.Real(FloatFormat.decode(type, bits));
    }
    return type == ElementType.PRED ? new Attribute.Bool(bits != 0) : new Attribute.Int(bits, type);
  }

  private ElementType numberType() {
    int start = in.mark();
    if (types.type() instanceof Type.Scalar(ElementType type) && !type.isComplex()) {
      return type;
    }
    in.seek(start);
    throw in.expected("the type of a number");
  }

  private Attribute ofDialect() {
    int start = in.mark();
    String name = in.suffix('#');
    int dot = name.indexOf('.');
    if (in.adjacent() != '<') {
      Attribute aliased = dot < 0 ? aliases.get(name) : new Attribute.Opaque("#" + name);
      if (aliased == null) {
        throw in.error(Fault.HLO_INVALID, start, Cursor.quote("#" + name) + " is not defined");
      }
      return aliased;
    }
    String kind = name.substring(dot + 1);
    boolean ours = name.substring(0, dot < 0 ? name.length() : dot).endsWith("hlo");
    if (ours && dot < 0) {
      return enumCase();
    }
    if (ours && STRUCTURES.contains(kind)) {
      return fields('<', '>');
    }
    if (ours && kind.equals("conv")) {
      return convolutionDimensions();
    }
    return switch (name) {
      case "mhlo.rng_algorithm", "mhlo.rng_distribution" -> enumCase();
      case "sdy.mesh" -> shardy.mesh();
      case "sdy.sharding" -> shardy.sharding();
      case "sdy.sharding_per_value" -> shardy.shardingPerValue();
      default -> in.accept("<manual_axes") ? closed(shardy.axisNames()) : opaque(name);
    };
  }

  private Attribute opaque(String name) {
    in.skipBrackets();
    return new Attribute.Opaque("#" + name);
  }

  /** {@code <precision HIGHEST>}, or the case alone. */
  private Attribute enumCase() {
    in.expect('<');
    String word = in.name("a name");
    return closed(new Attribute.Text(in.atName() ? in.name("a name") : word));
  }

  private Attribute convolutionDimensions() {
    in.expect('<');
    if (!in.acceptKeyword("raw")) {
      return closed(ConvolutionLabels.read(in));
    }
    Map<String, Attribute> entries = new HashMap<>();
    in.descend();
    do {
      field(entries);
    } while (in.accept(','));
    in.ascend();
    return closed(new Attribute.Dictionary(entries));
  }

  private Attribute closed(Attribute attribute) {
    in.expect('>');
    return attribute;
  }
}
