package dev.millrace.compiler.kernel;

import java.util.List;
import java.util.Set;

/**
 * Updates in place, at indices that may collide. At each point of the box where {@code guard}
 * holds, in row-major order, the elements that {@code updates} address become {@code combiner(those
 * elements, the updates' values)}. The combiner takes and gives values as they are stored.
 * Addresses are inside their operands even where the guard fails, and the body reads no updated
 * operand.
 *
 * @param independentAxes points that differ along one of these never collide
 * @param unique whether the program promises that no two points collide
 */
public record Scatter(
    List<Long> extents,
    Set<Integer> independentAxes,
    boolean unique,
    Body body,
    NodeValue guard,
    List<Store> updates,
    Combiner combiner)
    implements Operation {}
