/** Maps a module over a new leading axis, so that one run answers many callers. */
@NullMarked
package dev.millrace.compiler.batch;

import org.jspecify.annotations.NullMarked;
