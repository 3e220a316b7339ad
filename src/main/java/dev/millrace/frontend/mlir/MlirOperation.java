package dev.millrace.frontend.mlir;

import dev.millrace.hlo.HloException;
import dev.millrace.tensor.Fault;
import java.util.List;
import java.util.Map;

/**
 * One operation, as MLIR's generic form spells it. A program is a {@code builtin.module}.
 *
 * @param name with its dialect, such as {@code stablehlo.add}
 * @param attributes its properties and its discardable attributes together
 * @param line where it stands in the program's own text, from 1, or 0 if the program is binary
 */
public record MlirOperation(
    String name,
    List<SsaValue> operands,
    List<SsaValue> results,
    Map<String, Attribute> attributes,
    List<MlirRegion> regions,
    SourceLocation location,
    int line,
    int column) {
  /** How deep regions, types and attributes may nest. Readers enforce it, so walks may recurse. */
  public static final int MAX_DEPTH = 100;

  public MlirOperation {
    operands = List.copyOf(operands);
    results = List.copyOf(results);
    attributes = Map.copyOf(attributes);
    regions = List.copyOf(regions);
  }

  /** A fault of this operation. Without a line to point at, the message names its source. */
  public HloException error(Fault fault, String message) {
    String source = line == 0 && !location.frames().isEmpty() ? " from " + location.source() : "";
    return new HloException(fault, name + source + ": " + message, line, column);
  }

  @Override
  public String toString() {
    return name;
  }
}
