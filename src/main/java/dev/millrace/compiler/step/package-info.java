/** The loop that a job steps through: building one around a function, and marking its steps. */
@NullMarked
package dev.millrace.compiler.step;

import org.jspecify.annotations.NullMarked;
