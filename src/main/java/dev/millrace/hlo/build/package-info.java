/** Makes instructions and computations, working out their shapes. */
@NullMarked
package dev.millrace.hlo.build;

import org.jspecify.annotations.NullMarked;
