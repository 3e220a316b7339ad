package dev.millrace.status;

import java.util.List;

/**
 * How a module was divided between the host and the device.
 *
 * @param clusters the runs of instructions that stay on one side, in order
 * @param copiesBefore the device-to-host copies that the plan would hold without declustering
 * @param copiesAfter those that it holds
 */
public record PlacementReport(List<Cluster> clusters, int copiesBefore, int copiesAfter) {
  /** Instructions of one computation, by name. One that is computed on both sides is in two. */
  public record Cluster(String computation, boolean onHost, List<String> instructions) {}
}
