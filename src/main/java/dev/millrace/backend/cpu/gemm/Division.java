package dev.millrace.backend.cpu.gemm;

import static dev.millrace.backend.cpu.gemm.EvenParts.evenShare;
import static java.lang.Math.ceilDiv;

/** Units of work, which each method adds to until there are enough or it reaches its limit. */
final class Division {
  private final long batches;
  private final long panels;

  /** The tiles across one unit. */
  long unitPanels;

  long rowBlocks;
  long depthSplits = 1;

  Division(long batches, long panels, long unitPanels, long rowBlocks) {
    this.batches = batches;
    this.panels = panels;
    this.unitPanels = unitPanels;
    this.rowBlocks = rowBlocks;
  }

  void divideRows(long wanted, long most) {
    rowBlocks = Math.max(rowBlocks, Math.min(most, ceilDiv(wanted, units() / rowBlocks)));
  }

  void divideColumns(long wanted, long leastPanels) {
    while (units() < wanted && unitPanels > 1 && evenShare(panels, unitPanels - 1) >= leastPanels) {
      unitPanels = evenShare(panels, unitPanels - 1);
    }
  }

  void divideDepth(long wanted, long most) {
    depthSplits = Math.max(depthSplits, Math.min(most, ceilDiv(wanted, units() / depthSplits)));
  }

  long units() {
    return batches * depthSplits * rowBlocks * ceilDiv(panels, unitPanels);
  }
}
