/** Makes one program of a module that was written for a mesh of devices. */
@NullMarked
package dev.millrace.compiler.shard;

import org.jspecify.annotations.NullMarked;
