package dev.millrace.frontend.mlir.text;

import dev.millrace.frontend.mlir.Attribute;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Reads Shardy's meshes and shardings, from their opening bracket. */
final class ShardyReader {
  private final Cursor in;

  ShardyReader(Cursor in) {
    this.in = in;
  }

  /** {@code <["x"=2, "y"=4], device_ids=[...]>}. */
  Attribute mesh() {
    in.expect('<');
    List<Attribute> axes = in.peek() == '[' ? in.list('[', ']', this::meshAxis) : List.of();
    List<Long> devices = List.of();
    in.accept(',');
    if (in.acceptKeyword("device_ids")) {
      in.expect('=');
      devices = in.list('[', ']', in::integer);
    }
    in.expect('>');
    return new Attribute.Dictionary(
        Map.of(
            "axes", new Attribute.Array(axes), "device_ids", Attribute.Array.ofIntegers(devices)));
  }

  private Attribute meshAxis() {
    Attribute name = new Attribute.Text(in.string());
    in.expect('=');
    return new Attribute.Dictionary(Map.of("name", name, "size", new Attribute.Int(in.integer())));
  }

  /** <code>&lt;@mesh, [{"x"}, {?}], replicated={"y"}&gt;</code>. */
  Attribute sharding() {
    in.expect('<');
    Attribute mesh = in.acceptKeyword("mesh") ? mesh() : new Attribute.Text(in.symbol());
    in.expect(',');
    Attribute dimensions = new Attribute.Array(in.list('[', ']', this::dimension));
    // Axes that are replicated or unreduced say nothing of where an element lies.
    while (in.accept(',')) {
      in.name("replicated or unreduced");
      in.expect('=');
      if (in.atName()) {
        in.name("a reduction");
      }
      in.skipBrackets();
    }
    in.expect('>');
    return new Attribute.Dictionary(Map.of("mesh", mesh, "dimensions", dimensions));
  }

  Attribute shardings() {
    return new Attribute.Array(in.list('[', ']', this::sharding));
  }

  Attribute shardingPerValue() {
    in.expect('<');
    Attribute shardings = shardings();
    in.expect('>');
    return shardings;
  }

  /** <code>{"x", "y"}</code>. */
  Attribute axisNames() {
    return new Attribute.Array(in.list('{', '}', () -> new Attribute.Text(in.string())));
  }

  private Attribute dimension() {
    List<List<Attribute>> axes =
        in.list('{', '}', () -> in.accept('?') ? List.of() : List.of(axis()));
    if (in.adjacent() == 'p') {
      in.name("a priority");
    }
    return new Attribute.Array(axes.stream().flatMap(List::stream).toList());
  }

  private Attribute axis() {
    Map<String, Attribute> fields = new HashMap<>();
    fields.put("name", new Attribute.Text(in.string()));
    if (in.accept(':')) {
      subAxis(fields);
    }
    return new Attribute.Dictionary(fields);
  }

  /** {@code (2)4}: four devices of an axis, after its first two. */
  void subAxis(Map<String, Attribute> into) {
    in.expect('(');
    into.put("pre_size", new Attribute.Int(in.integer()));
    in.expect(')');
    into.put("size", new Attribute.Int(in.integer()));
  }
}
