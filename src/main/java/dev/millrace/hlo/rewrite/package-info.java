/** Applies local rules to a whole module. */
@NullMarked
package dev.millrace.hlo.rewrite;

import org.jspecify.annotations.NullMarked;
