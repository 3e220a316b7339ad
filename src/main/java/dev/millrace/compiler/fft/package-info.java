/** Fourier transforms as loops of butterflies, which every back end compiles like any other. */
@NullMarked
package dev.millrace.compiler.fft;

import org.jspecify.annotations.NullMarked;
