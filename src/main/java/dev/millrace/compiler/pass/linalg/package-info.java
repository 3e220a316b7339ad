/** Factorizations and solves, written as dots and loops. */
@NullMarked
package dev.millrace.compiler.pass.linalg;

import org.jspecify.annotations.NullMarked;
