/**
 * The one conversion from StableHLO to HLO, for text and bytecode alike. It runs the module on
 * shapes: given those of the arguments, it works out each other one, and with them every size that
 * the module computes.
 */
@NullMarked
package dev.millrace.frontend.stablehlo;

import org.jspecify.annotations.NullMarked;
