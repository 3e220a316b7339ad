/**
 * Eigenproblems and complex factorizations, by OpenBLAS or a device's library where there is one.
 */
@NullMarked
package dev.millrace.runtime.lapack;

import org.jspecify.annotations.NullMarked;
