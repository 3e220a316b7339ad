/** The passes that always run, and leave the part of HLO that the lowering knows. */
@NullMarked
package dev.millrace.compiler.pass.normalize;

import org.jspecify.annotations.NullMarked;
