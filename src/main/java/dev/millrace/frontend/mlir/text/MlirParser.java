package dev.millrace.frontend.mlir.text;

import dev.millrace.frontend.mlir.MlirOperation;
import dev.millrace.frontend.mlir.MlirRegion;
import dev.millrace.frontend.mlir.SourceLocation;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.text.ParseOptions;
import dev.millrace.hlo.text.SourceText;
import dev.millrace.tensor.MillraceException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads a file of MLIR text, and throws {@link HloException} at what it cannot read. */
public final class MlirParser {
  private static final Pattern DEFINITION =
      Pattern.compile("[ \\t]*+([#!][\\w$-]++[ \\t]*+=|\\{-#)");

  private final Cursor in;
  private final TypeReader types;
  private final LocationReader locations;
  private final ElementsReader elements;
  private final AttributeReader attributes;
  private final OperationReader operations;

  private MlirParser(String text, ParseOptions options) {
    in = new Cursor(text);
    types = new TypeReader(in);
    locations = new LocationReader(in);
    elements = new ElementsReader(in, types, options);
    attributes = new AttributeReader(in, types, elements);
    operations = new OperationReader(in, types, attributes, locations, options.instructions());
  }

  public static MlirOperation parse(String text) {
    return parse(text, ParseOptions.DEFAULTS);
  }

  /** The text's module, or one made of the functions that stand without any. */
  public static MlirOperation parse(String text, ParseOptions options) {
    MlirParser parser = new MlirParser(SourceText.unwrap(text), options);
    try {
      return parser.file();
    } catch (HloException placed) {
      throw placed;
    } catch (MillraceException e) {
      throw parser.in.error(e.fault(), parser.in.mark(), String.valueOf(e.getMessage()));
    }
  }

  private MlirOperation file() {
    Map<Integer, Integer> defined = definitions();
    in.seek(0);
    List<MlirOperation> all = new ArrayList<>();
    while (!in.atEnd()) {
      Integer end = defined.get(in.mark());
      if (end != null) {
        in.seek(end);
      } else if (in.peek() == '#' || in.peek() == '!' || in.peek() == '{') {
        definition();
      } else {
        all.add(operations.operation());
      }
    }
    if (all.size() == 1 && all.getFirst().name().equals("builtin.module")) {
      return all.getFirst();
    }
    List<MlirRegion> body = List.of(new MlirRegion(List.of(), all));
    return new MlirOperation(
        "builtin.module", List.of(), List.of(), Map.of(), body, SourceLocation.UNKNOWN, 1, 1);
  }

  /**
   * Locations and resources stand after their uses, each at the start of a line, so they are read
   * first.
   *
   * @return where each definition ends, by where it starts
   */
  private Map<Integer, Integer> definitions() {
    String text = in.text();
    int resources = text.lastIndexOf("\n{-#");
    Map<Integer, Integer> ends = new HashMap<>();
    if (resources >= 0) {
      in.seek(resources);
      ends.put(in.mark(), definition());
    }
    Matcher definition = DEFINITION.matcher(text);
    int line = 0;
    do {
      if (definition.region(line, text.length()).lookingAt()) {
        in.seek(line);
        line = ends.computeIfAbsent(in.mark(), _ -> definition()) - 1;
      }
      line = text.indexOf('\n', line) + 1;
    } while (line > 0);
    return ends;
  }

  /** Reads an alias or the resources, and gives the offset of whatever follows. */
  private int definition() {
    char sigil = in.peek();
    if (sigil == '{') {
      elements.resourceSection();
      return in.mark();
    }
    String alias = in.suffix(sigil);
    in.expect('=');
    if (sigil == '!') {
      types.define(alias, types.type());
    } else if (locations.atLocation()) {
      locations.define(alias, locations.optional());
    } else {
      attributes.define(alias, attributes.attribute());
    }
    return in.mark();
  }
}
