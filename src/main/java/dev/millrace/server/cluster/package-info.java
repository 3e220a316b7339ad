/**
 * Several pods as one service. Each has every model. Jobs, buffers and executables stay where they
 * were made, and requests and values travel to them.
 */
@NullMarked
package dev.millrace.server.cluster;

import org.jspecify.annotations.NullMarked;
