/**
 * Models: a name, an owner, and numbered versions of a program and its weights. Start at {@code
 * Models}. REST, the Open Inference Protocol and the cluster are adapters over this package.
 */
@NullMarked
package dev.millrace.engine.model;

import org.jspecify.annotations.NullMarked;
