/**
 * The Open Inference Protocol (KServe v2) and Triton's extensions to it, over the engine's models.
 * It knows no transport: {@code inference.http} and {@code grpc} only carry its requests.
 */
@NullMarked
package dev.millrace.server.inference;

import org.jspecify.annotations.NullMarked;
