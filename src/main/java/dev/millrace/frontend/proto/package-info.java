/** Reads XLA's serialized modules. {@code Wire} is generated from {@code src/main/proto}. */
@NullMarked
package dev.millrace.frontend.proto;

import org.jspecify.annotations.NullMarked;
