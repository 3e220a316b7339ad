/**
 * What an engine keeps between starts: executables, models, and their contents by hash. It reads no
 * program and knows no device. {@code docs/store.md} has the format.
 */
@NullMarked
package dev.millrace.engine.store;

import org.jspecify.annotations.NullMarked;
