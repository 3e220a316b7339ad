/**
 * Reads StableHLO's portable artifacts, which are MLIR bytecode of the VHLO dialect, into the
 * structure that text is read into.
 */
@NullMarked
package dev.millrace.frontend.bytecode;

import org.jspecify.annotations.NullMarked;
