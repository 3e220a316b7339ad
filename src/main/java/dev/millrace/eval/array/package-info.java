/** How the evaluator reads, writes and walks arrays. */
@NullMarked
package dev.millrace.eval.array;

import org.jspecify.annotations.NullMarked;
