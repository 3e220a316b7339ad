/** The micro-kernels of products in Java: on the Vector API, and a twin on plain arrays. */
@NullMarked
package dev.millrace.backend.cpu.gemm.portable;

import org.jspecify.annotations.NullMarked;
