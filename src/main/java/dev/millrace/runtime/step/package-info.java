/**
 * Checkpoints of a job's loop. A checkpoint and the infeed that was taken since are enough to run
 * to any later step again, so a run may be ended at any moment and followed by another.
 */
@NullMarked
package dev.millrace.runtime.step;

import org.jspecify.annotations.NullMarked;
