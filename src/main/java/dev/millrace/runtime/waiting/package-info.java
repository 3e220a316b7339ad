/** What ends a wait early: a deadline or a cancel. */
@NullMarked
package dev.millrace.runtime.waiting;

import org.jspecify.annotations.NullMarked;
