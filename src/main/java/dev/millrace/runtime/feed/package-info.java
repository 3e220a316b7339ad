/** Infeed queues on the devices, and the log of outfeed on the host. */
@NullMarked
package dev.millrace.runtime.feed;

import org.jspecify.annotations.NullMarked;
