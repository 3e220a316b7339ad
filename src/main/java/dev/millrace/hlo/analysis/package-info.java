/** Facts about instructions that rewrites and the lowering rely on. */
@NullMarked
package dev.millrace.hlo.analysis;

import org.jspecify.annotations.NullMarked;
