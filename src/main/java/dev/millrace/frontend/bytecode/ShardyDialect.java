package dev.millrace.frontend.bytecode;

import dev.millrace.frontend.mlir.Attribute;
import java.util.HashMap;
import java.util.Map;

/**
 * Shardy's meshes and shardings, by their codes. Each is read as far as it says where an element
 * lies: priorities, and axes that are replicated or unreduced, come after that.
 */
final class ShardyDialect {
  private ShardyDialect() {}

  static Attribute attribute(EntryReader in) {
    int code = in.code();
    return switch (code) {
      // Manual axes, the axes of one dimension, and the shardings of several values.
      case 0, 5, 7, 16 -> in.array();
      case 1 ->
          new Attribute.Dictionary(
              Map.of(
                  "name", new Attribute.Text(in.string()), "size", new Attribute.Int(in.signed())));
      case 2 -> new Attribute.Dictionary(Map.of("axes", in.array(), "device_ids", in.integers()));
      case 3 -> factor(in);
      case 4 -> axis(in);
      case 6, 15, 17 ->
          new Attribute.Dictionary(Map.of("mesh", in.attribute(), "dimensions", in.array()));
      default -> new Attribute.Opaque("Shardy's attribute of code " + code);
    };
  }

  /** A part of a mesh's axis. */
  static Attribute factor(EntryReader in) {
    return new Attribute.Dictionary(
        Map.of("pre_size", new Attribute.Int(in.signed()), "size", new Attribute.Int(in.signed())));
  }

  private static Attribute axis(EntryReader in) {
    Map<String, Attribute> fields = new HashMap<>(Map.of("name", new Attribute.Text(in.string())));
    if (in.optionalAttribute().orElse(null) instanceof Attribute.Dictionary factor) {
      fields.putAll(factor.entries());
    }
    return new Attribute.Dictionary(fields);
  }
}
