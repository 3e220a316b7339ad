package dev.millrace.server.cluster.membership;

import java.util.List;
import java.util.Map;
import tools.jackson.databind.node.ObjectNode;

/**
 * What a pod tells another of itself: at once when something has changed, and else each second.
 *
 * @param sequence grows, so that a report that was given up for lost cannot undo a later one
 * @param whole whether {@code tables} has all entries, and not only those that have changed
 * @param tables entries by table and key; a JSON null is one that has been removed
 */
record PodReport(
    PodAddress sender,
    List<PodAddress> peers,
    long sequence,
    boolean whole,
    Map<String, ObjectNode> tables) {
  static final String ROUTE = "/reports";
}
