/** Rewrites of while loops. */
@NullMarked
package dev.millrace.compiler.pass.loop;

import org.jspecify.annotations.NullMarked;
