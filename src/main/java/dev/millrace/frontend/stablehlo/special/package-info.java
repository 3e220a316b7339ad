/** CHLO's functions that HLO has no opcode for, as formulas in those that it has. */
@NullMarked
package dev.millrace.frontend.stablehlo.special;

import org.jspecify.annotations.NullMarked;
