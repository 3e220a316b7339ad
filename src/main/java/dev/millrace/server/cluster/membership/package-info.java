/**
 * Which pods there are, and what each says of itself. Pods talk HTTP under mutual TLS, with a key
 * that each derives from their shared secret.
 */
@NullMarked
package dev.millrace.server.cluster.membership;

import org.jspecify.annotations.NullMarked;
