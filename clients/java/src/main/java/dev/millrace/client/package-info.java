/** A client for the Millrace service. Start with {@link dev.millrace.client.MillraceClient}. */
@NullMarked
package dev.millrace.client;

import org.jspecify.annotations.NullMarked;
