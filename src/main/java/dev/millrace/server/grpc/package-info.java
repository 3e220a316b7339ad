/** The inference protocol over gRPC, with the tokens, limits and shutdown of HTTP. */
@NullMarked
package dev.millrace.server.grpc;

import org.jspecify.annotations.NullMarked;
