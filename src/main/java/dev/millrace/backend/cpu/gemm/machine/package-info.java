/** The micro-kernels of products as x86-64 code, with every size and stride a constant. */
@NullMarked
package dev.millrace.backend.cpu.gemm.machine;

import org.jspecify.annotations.NullMarked;
