/** Reads the files of {@code jax.export}: a StableHLO artifact, and how JAX calls it. */
@NullMarked
package dev.millrace.frontend.jax;

import org.jspecify.annotations.NullMarked;
