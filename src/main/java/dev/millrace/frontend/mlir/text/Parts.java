package dev.millrace.frontend.mlir.text;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.MlirRegion;
import dev.millrace.frontend.mlir.SsaValue;
import dev.millrace.frontend.mlir.Type;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** What has been read of an operation so far. */
record Parts(
    String name,
    Cursor.Place place,
    List<SsaValue> operands,
    Map<String, Attribute> attributes,
    List<MlirRegion> regions,
    List<Type> results) {
  Parts(String name, Cursor.Place place) {
    this(name, place, new ArrayList<>(), new HashMap<>(), new ArrayList<>(), new ArrayList<>());
  }

  /** The name without its dialect. */
  String mnemonic() {
    return name.substring(name.indexOf('.') + 1);
  }

  void set(String attribute, Attribute value) {
    attributes.put(attribute, value);
  }
}
