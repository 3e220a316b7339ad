/** Elementwise loops over Java arrays, for where the Vector API is absent or has no such loop. */
@NullMarked
package dev.millrace.backend.cpu.arrays;

import org.jspecify.annotations.NullMarked;
