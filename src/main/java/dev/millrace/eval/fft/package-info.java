/** Fourier transforms of any length. */
@NullMarked
package dev.millrace.eval.fft;

import org.jspecify.annotations.NullMarked;
