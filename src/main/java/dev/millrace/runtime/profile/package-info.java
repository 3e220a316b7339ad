/** The time and the work of each kernel. */
@NullMarked
package dev.millrace.runtime.profile;

import org.jspecify.annotations.NullMarked;
