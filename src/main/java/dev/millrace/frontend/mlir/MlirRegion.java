package dev.millrace.frontend.mlir;

import java.util.List;

/**
 * A region's one block: StableHLO has no branches. The last operation is its terminator, except in
 * a module. Operations may use the values of the regions around them.
 */
public record MlirRegion(List<SsaValue> arguments, List<MlirOperation> operations) {
  public MlirRegion {
    arguments = List.copyOf(arguments);
    operations = List.copyOf(operations);
  }
}
