/** What each elementwise opcode does to one element. */
@NullMarked
package dev.millrace.eval.elementwise;

import org.jspecify.annotations.NullMarked;
