/**
 * Loops in Java, for machines that the code generator does not serve, and as the twin that it is
 * tested against. A body runs on a tile of about a thousand points at a time, with one ready-made
 * loop for each node, so nothing is generated and all kernels share the same warm code.
 */
@NullMarked
package dev.millrace.backend.cpu.portable;

import org.jspecify.annotations.NullMarked;
