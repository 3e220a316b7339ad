/** What kernels on the JDK's Vector API share. Only {@code VectorApi} loads without it. */
@NullMarked
package dev.millrace.backend.cpu.vector;

import org.jspecify.annotations.NullMarked;
