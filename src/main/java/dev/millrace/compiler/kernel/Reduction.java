package dev.millrace.compiler.kernel;

import java.util.List;

/**
 * Folds {@code inputs} over a loop's reduced axes.
 *
 * @param initial what the accumulators start from; it depends on no axis
 * @param reorderable whether any number of accumulators may start from {@code initial} and be
 *     combined in any order. Long float sums must use that to keep their digits. If false, there is
 *     one accumulator, and the order is row-major.
 */
public record Reduction(
    Combiner combiner, List<NodeValue> initial, List<NodeValue> inputs, boolean reorderable) {}
