/** Products, solves and decompositions. */
@NullMarked
package dev.millrace.eval.linalg;

import org.jspecify.annotations.NullMarked;
