/**
 * OpenBLAS, where it is present: for eigenproblems, complex factorizations and portable products.
 */
@NullMarked
package dev.millrace.runtime.lapack;

import org.jspecify.annotations.NullMarked;
