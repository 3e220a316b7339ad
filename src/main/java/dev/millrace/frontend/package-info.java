/** The one way in: a program's bytes, in any form, become a verified module. */
@NullMarked
package dev.millrace.frontend;

import org.jspecify.annotations.NullMarked;
