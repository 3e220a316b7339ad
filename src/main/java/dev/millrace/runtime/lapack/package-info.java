/** Eigenproblems and complex factorizations on the host, by OpenBLAS where it is present. */
@NullMarked
package dev.millrace.runtime.lapack;

import org.jspecify.annotations.NullMarked;
