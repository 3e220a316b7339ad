/** Local identities that make a module cheaper and keep its values. */
@NullMarked
package dev.millrace.compiler.pass.simplify;

import org.jspecify.annotations.NullMarked;
