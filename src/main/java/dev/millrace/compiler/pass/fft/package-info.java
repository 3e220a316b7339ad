/** Fourier transforms, written as dots. */
@NullMarked
package dev.millrace.compiler.pass.fft;

import org.jspecify.annotations.NullMarked;
