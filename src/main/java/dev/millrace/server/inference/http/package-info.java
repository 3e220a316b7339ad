/** The inference protocol over HTTP, at {@code /v2}: JSON, with tensors inside or after it. */
@NullMarked
package dev.millrace.server.inference.http;

import org.jspecify.annotations.NullMarked;
