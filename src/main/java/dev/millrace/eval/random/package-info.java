/** XLA's bit generators, and the distributions of {@code rng}. */
@NullMarked
package dev.millrace.eval.random;

import org.jspecify.annotations.NullMarked;
