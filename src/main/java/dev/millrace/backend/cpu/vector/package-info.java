/**
 * The JDK's Vector API: whether it is there, how its kernels are specialized, and those of loops.
 * Only {@code VectorApi} works without it.
 */
@NullMarked
package dev.millrace.backend.cpu.vector;

import org.jspecify.annotations.NullMarked;
