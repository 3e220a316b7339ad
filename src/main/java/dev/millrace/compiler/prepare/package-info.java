/** Takes out of a run what is the same every time: work on weights alone, and packing. */
@NullMarked
package dev.millrace.compiler.prepare;

import org.jspecify.annotations.NullMarked;
