/**
 * The small part of MLIR that StableHLO needs. Text and bytecode are both read into it, in the
 * spelling of MLIR's generic form, so that one conversion serves both.
 */
@NullMarked
package dev.millrace.frontend.mlir;

import org.jspecify.annotations.NullMarked;
