/** Reads MLIR's text: the generic form of any operation, and the pretty forms that exports use. */
@NullMarked
package dev.millrace.frontend.mlir.text;

import org.jspecify.annotations.NullMarked;
