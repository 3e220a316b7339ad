/** How the replicas of one execution meet and exchange values. */
@NullMarked
package dev.millrace.runtime.collective;

import org.jspecify.annotations.NullMarked;
