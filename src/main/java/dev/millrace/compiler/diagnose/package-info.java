/** Variants of a module that tell where it goes wrong. */
@NullMarked
package dev.millrace.compiler.diagnose;

import org.jspecify.annotations.NullMarked;
